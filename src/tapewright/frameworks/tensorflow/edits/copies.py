"""Remedies for a value that is written into a variable, which keeps the numbers and not their history."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Edit, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.edits.kinds import Kind, kind_of

_SCATTERS = {"assign": "update", "assign_add": "add", "assign_sub": "sub"}


def read_what_was_assigned(fault: Fault) -> Iterator[Proposal]:
    """The variable is still assigned, for its other readers."""
    file, statement = fault.file, fault.statement
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(variable, "assign"), [value])):
            later = _after(file, statement)
            found = [read for s in later for read in syntax.reads(s, ast.unparse(variable))]
            plain = [read for read in found if not isinstance(file.parents[read], ast.Attribute)]
            name, edits = _named(file, statement, value, f"new_{syntax.last_name(variable) or 'value'}")
            users = [syntax.last_name(up) for read in found for up in _accesses(file, read)]
            is_written_again = any(user.startswith(("assign", "scatter")) for user in users)
            if plain and not is_written_again and _rebound(later).isdisjoint({name, ast.unparse(variable)}):
                edits += [edit for read in plain for edit in file.replace(read, name)]
                yield fault.proposal(f"read `{name}`, not its copy in `{file.code(variable)}`", edits)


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
            if fault.statement is not file.statement(maker) and not _is_made_each_time(fault, maker):
                raise NoEditError
            edits = [edit for s in syntax.statements(scope) for edit in _scattered(file, s, name)]
            if edits:
                edits += file.replace(maker, file.code(value))
                yield fault.proposal(f"keep `{name}` a tensor, and make a new one for each change", edits)


def _is_made_each_time(fault: Fault, maker: ast.Call) -> bool:
    file = fault.file
    tapes_around = [up for up in syntax.ancestors(file, fault.statement) if isinstance(up, ast.With)]
    steps = syntax.loops_around(file, tapes_around[-1]) if tapes_around else []
    return set(steps) <= set(syntax.loops_around(file, maker))


def _scattered(file: File, statement: ast.stmt, name: str) -> list[Edit]:
    match statement:
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Subscript(ast.Name(owner), index), method), [value]) as call
        ):
            if owner != name or method not in _SCATTERS:
                return []
            parts = index.elts if isinstance(index, ast.Tuple) else [index]
            where, new = ", ".join(map(file.code, parts)), file.code(value)
            if all(kind_of(file, part) is Kind.INTEGER for part in parts):
                change = f"[[{where}]], [{new}]"
            else:  # the coordinates of every entry, of which the index picks its own
                np = syntax.name_for(file, "numpy", "np")
                change = f"{np}.stack({np}.indices({name}.shape), axis=-1)[{where}], {new}"
            scatter = f"{tapes.tensorflow_name(file)}.tensor_scatter_nd_{_SCATTERS[method]}"
            return file.replace(call, f"{name} = {scatter}({name}, {change})")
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
