"""Remedies for a value that is written into a variable, which keeps the numbers and not their history."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Edit, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.edits.indexing import overwritten

_SCATTERS = {"assign": "update", "assign_add": "add", "assign_sub": "sub"}


def read_what_was_assigned(fault: Fault) -> Iterator[Proposal]:
    """The variable is still assigned, for its other readers."""
    file, statement = fault.file, fault.statement
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(variable, "assign"), [value])) if not _state_updated_by(
            file, statement
        ):
            later = _after(file, statement)
            found = [read for s in later for read in syntax.reads(s, ast.unparse(variable))]
            plain = [read for read in found if not isinstance(file.parents[read], ast.Attribute)]
            name, edits = _named(file, statement, value, f"new_{syntax.last_name(variable) or 'value'}")
            users = [syntax.last_name(up) for read in found for up in _accesses(file, read)]
            is_written_again = any(user.startswith(("assign", "scatter")) for user in users)
            if plain and not is_written_again and _rebound(later).isdisjoint({name, ast.unparse(variable)}):
                edits += [edit for read in plain for edit in file.replace(read, name)]
                yield fault.proposal(f"read `{name}`, not its copy in `{file.code(variable)}`", edits)


def carry_state_in_tensor(fault: Fault) -> Iterator[Proposal]:
    """For a variable that is updated again and again under the tape, as a simulation's state is."""
    file, tape, _ = tapes.tape_of(fault)
    variable = _state_updated_by(fault.file, fault.statement)
    if not variable or tape not in syntax.ancestors(fault.file, fault.statement):
        return
    state, now = file.code(variable), syntax.fresh_name(file, f"{syntax.last_name(variable)}_now")
    reads = syntax.reads(tape, ast.unparse(variable))
    plain = {read: now for read in reads if not isinstance(file.parents[read], ast.Attribute)}
    edits = file.insert_before(tape, f"{now} = {tapes.tensorflow_name(file)}.identity({state})")
    for statement in syntax.statements(tape):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(owner, method), [value])) if (
                owner in reads and method in _SCATTERS
            ):
                inner = {read: plain.pop(read) for read in syntax.reads(value, state) if read in plain}
                name = now if method == "assign" else syntax.fresh_name(file, "change")
                lines = [f"{name} = {file.splice(value, inner)}"]
                lines += [f"{now} {'+' if method == 'assign_add' else '-'}= {name}"] * (name != now)
                edits += file.insert_before(statement, "\n".join(lines)) + file.replace(value, name)
    edits += [edit for read in plain for edit in file.replace(read, now)]
    yield fault.proposal(f"carry `{state}` in a tensor while the tape is open", edits)


def _state_updated_by(file: File, statement: ast.stmt) -> ast.expr | None:
    """The variable, if its new value builds on its old one or the next turn of a loop reads it."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name() | ast.Attribute() as variable, method))) if (
            method in _SCATTERS
        ):
            loops = syntax.loops_around(file, statement)
            inner = [
                loop for loop in loops if any(isinstance(up, ast.With) for up in syntax.ancestors(file, loop))
            ]
            reads = [read for loop in inner for read in syntax.reads(loop, ast.unparse(variable))]
            is_read_ahead = any(
                read is not variable and read.lineno <= (statement.end_lineno or 0) for read in reads
            )
            return variable if method != "assign" or is_read_ahead else None
    return None


def call_with_given_weights(fault: Fault) -> Iterator[Proposal]:
    """For weights that are computed, as in meta-learning. The model keeps its copy, for other callers."""
    file = fault.file
    for statement in (fault.statement, file.parents[fault.statement]):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(model, "set_weights"), [weights])):
                pass
            case ast.For(
                ast.Tuple([ast.Name(variable), ast.Name(value)]),
                ast.Call(ast.Name("zip"), [ast.Attribute(model), weights]),
                [only],
            ) if ast.unparse(only) == f"{variable}.assign({value})":
                pass
            case _:
                continue
        later = _after(file, statement)
        calls = [c for s in later for c in syntax.calls(s) if ast.unparse(c.func) == ast.unparse(model)]
        name, edits = _named(file, statement, weights, "new_weights")
        if calls and _rebound(later).isdisjoint({name, ast.unparse(model)}):
            for call in calls:
                given = [file.code(argument) for argument in (*call.args, *call.keywords)]  # type: ignore[arg-type]
                code = f"{file.code(model)}.stateless_call({', '.join([name, '[]', *given])})[0]"
                edits += file.replace(call, code)
            yield fault.proposal(f"run `{file.code(model)}` on `{name}`, not on its copy of them", edits)


def update_parts_of_tensor(fault: Fault) -> Iterator[Proposal]:
    """For a variable that is made only so that parts of it can be overwritten."""
    file = fault.file
    scope = syntax.scope_of(file, fault.statement)
    match fault.statement:
        case ast.Assign([ast.Name(name)]) | ast.Expr(ast.Call(ast.Attribute(ast.Subscript(ast.Name(name))))):
            makers = [value for target, value in syntax.assignments(scope) if ast.unparse(target) == name]
        case _:
            return
    match makers:
        case [ast.Call(function, [value], []) as maker] if syntax.last_name(function) == "Variable":
            # One that outlives a step is state, and a tensor in its place would drag the old steps along.
            if not tapes.is_made_each_step(file, maker, fault.statement):
                raise NoEditError
            edits = [edit for s in syntax.statements(scope) for edit in _scattered(file, s, name)]
            if edits:
                edits += file.replace(maker, file.code(value))
                yield fault.proposal(f"keep `{name}` a tensor, and make a new one for each change", edits)


def _scattered(file: File, statement: ast.stmt, name: str) -> list[Edit]:
    match statement:
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Subscript(ast.Name(owner)) as part, method), [value]) as call
        ):
            if owner == name and method in _SCATTERS:
                return file.replace(call, overwritten(file, part, file.code(value), _SCATTERS[method]))
    return []


def _named(file: File, statement: ast.stmt, value: ast.expr, wanted: str) -> tuple[str, list[Edit]]:
    """A name for a part of a statement, and the edits that give it one."""
    if isinstance(value, ast.Name):
        return value.id, []
    name = syntax.fresh_name(file, wanted)
    return name, file.insert_before(statement, f"{name} = {file.code(value)}") + file.replace(value, name)


def _after(file: File, statement: ast.stmt) -> list[ast.stmt]:
    block = file.siblings(statement)
    return block[block.index(statement) + 1 :]


def _rebound(statements: list[ast.stmt]) -> set[str]:
    return {name for statement in statements for name in syntax.names(statement, ast.Store)}


def _accesses(file: File, node: ast.AST) -> Iterator[ast.expr]:
    """`v[0]` and `v[0].assign`, for `v`."""
    while isinstance(node := file.parents[node], ast.Attribute | ast.Subscript):
        yield node
