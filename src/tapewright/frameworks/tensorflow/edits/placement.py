"""Remedies for work that no tape recorded: do it where the tape is open."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import groupby

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.edits.statements import carriers, derived, feeds, peers

_SUMMARY = "do the work inside the tape"
_COPIES = {"constant", "copy", "deepcopy", "identity", "read_value", "stop_gradient", "value"}


def extend_tape(fault: Fault) -> Iterator[Proposal]:
    """For work after the `with` block: the block grows to hold it."""
    file, tape, name = tapes.tape_of(fault)
    call = tapes.gradient_call(fault)[1]
    block = file.siblings(tape)
    late = [s for s in block if s.lineno > tape.lineno and _holds_story(fault, file, s)]
    if fault.statement not in late and not any(s is not file.statement(call) for s in late):
        return
    between = [s for s in block if tape.lineno < s.lineno and (s.end_lineno or 0) < call.lineno]
    target = call.args[0]
    wanted = syntax.names(target)
    moved = [s for s in between if s in late or syntax.names(s, ast.Store) & wanted]
    moved = between[: between.index(moved[-1]) + 1] if moved else []
    code, edits, objective = [file.block(moved[0], moved[-1])] if moved else [], [], ""
    if not isinstance(target, ast.Name | ast.Attribute) and _holds_story(fault, file, target):
        fresh = syntax.fresh_name(file, "objective")
        objective, edits = f"{fresh} = {file.code(target)}", file.replace(target, fresh)
    whole = file.insert_after(tape.body[-1], "\n".join(filter(None, [*code, objective])))
    if moved or objective:
        yield fault.proposal(_SUMMARY, edits + whole + (file.cut_out(moved[0], moved[-1]) if moved else []))
    # Other work among those lines, such as a target, may be outside on purpose.
    way = derived(tape, moved, also=late)
    if any(syntax.calls(s) and feeds(s, [*way, file.statement(call)]) for s in moved if s not in way):
        edits += _recorded_in_place(file, way, tape, name, first=name)
        if objective:
            edits += file.insert_before(file.statement(call), _with(file, name, objective, tape))
        yield fault.proposal("record only the work that leads from the tape to the loss", edits)


def record_earlier_work(fault: Fault) -> Iterator[Proposal]:
    """For work just before the `with` block. It still runs once, and with the same inputs."""
    file, tape, _ = tapes.tape_of(fault)
    first = fault.statement
    if _precedes(fault, file, tape) and _runs_as_often(file, first, tape):
        chain = carriers(file, first, tape)
        yield _recorded(fault, chain)
        # A second pass through the same model is a target, or the other half of the forward pass.
        if others := {s for peer in peers(file, first, tape) for s in carriers(file, peer, tape)} - {*chain}:
            yield _recorded(fault, sorted({*chain, *others}, key=lambda statement: statement.lineno))


def _recorded(fault: Fault, chain: list[ast.stmt]) -> Proposal:
    file, tape, name = tapes.tape_of(fault)
    scope = syntax.scope_of(file, tape)
    between = [s for s in syntax.statements(scope) if _is_between(chain[0], s, tape)]
    passed = [s for s in between if s not in chain]
    made, read = _names(chain, ast.Store), _names(chain, ast.Load)
    can_move = (
        tape in file.siblings(chain[0])
        and made.isdisjoint(_names(passed, ast.Load))
        and (made | read).isdisjoint(_names(passed, ast.Store))
        and not any(fault.effects.possible_in(file, statement) for statement in passed)
    )
    if can_move:
        edits = [edit for statement in chain for edit in file.cut_out(statement, statement)]
        code = "\n".join(map(file.block, chain))
        return fault.proposal(_SUMMARY, edits + file.insert_before(_first_work(tape), code))
    if len(tape.items) > 1 or name in _names(between, ast.Store):
        raise NoEditError
    maker, bound = tape.items[0].context_expr, tape.items[0].optional_vars
    early = [s for s in _watches(tape) if syntax.names(s).isdisjoint(_names([*chain, *between], ast.Store))]
    opening = f"{file.code(maker)} as {name}" if bound else name
    edits = _recorded_in_place(file, chain, tape, name, first=opening, watches=early)
    edits.append(Edit(file.path, file.extent(maker)[0], file.extent(bound or maker)[1], name))
    edits += [edit for watch in early for edit in file.remove(watch)]
    return fault.proposal("open the tape for that work too", edits)


def _recorded_in_place(
    file: File,
    work: list[ast.stmt],
    tape: ast.With,
    name: str,
    *,
    first: str,
    watches: Sequence[ast.stmt] = (),
) -> list[Edit]:
    """A tape can be entered again and again, and what stands between the blocks stays unrecorded."""
    edits, opening, before = [], first, list(map(file.code, watches))
    for is_work, group in groupby(file.siblings(work[0]) if work else [], work.__contains__):
        if is_work:
            run = list(group)
            code = "\n".join([*before, file.block(run[0], run[-1])])
            edits += file.cut_out(run[0], run[-1], leaving=_with(file, opening, code, tape))
            opening, before = name, []
    return edits


def _with(file: File, opening: str, code: str, tape: ast.With) -> str:
    return f"with {opening}:\n{file.nested(code, like=tape)}"


def move_into_loop(fault: Fault) -> Iterator[Proposal]:
    """For work that is done once, ahead of a tape that is opened again and again."""
    file, tape, _ = tapes.tape_of(fault)
    first = fault.statement
    if not _precedes(fault, file, tape) or _runs_as_often(file, first, tape):
        return
    chain, scope = carriers(file, first, tape), syntax.scope_of(file, first)
    made, inputs = _names(chain, ast.Store), _names(chain, ast.Load) - _names(chain, ast.Store)
    step = syntax.scope_of(file, tape)
    later = [s for s in syntax.statements(scope) if s.lineno > first.lineno and s not in chain]
    rebound = _names(later, ast.Store) | (set() if step is scope else syntax.bound_in(step))
    if rebound & (made | inputs) or not all(_can_be_fresh(fault, statement) for statement in chain):
        raise NoEditError
    # Where the loss takes two things from this work, or has a pass of its own too, one is meant to be old.
    taken = [statement for statement in chain if feeds(statement, [tape])]
    reads = [read for name in made for read in syntax.reads(tape, name)]
    has_own_pass = fault.finding.symptom != "none"
    if taken[1:] or peers(file, first, tape) or (has_own_pass and len(set(map(ast.unparse, reads))) > 1):
        raise NoEditError
    if fault.finding.symptom == "silent" and reads[1:]:
        raise NoEditError
    inside = {node for statement in [*chain, tape] for node in ast.walk(statement)}
    # Whoever else reads a result before the tape has run, or from elsewhere, still needs it where it is.
    shared = any(
        read not in inside and (other is not file or step is not scope or read.lineno < tape.lineno)
        for other in (fault.patch.around(file) if isinstance(scope, ast.Module) else [file])
        for name in made
        for read in syntax.mentions(other, name)
    )
    edits = [] if shared else [edit for statement in chain for edit in file.cut_out(statement, statement)]
    code = "\n".join(file.code(s) if shared and s.lineno == s.end_lineno else file.block(s) for s in chain)
    edits += file.insert_before(_first_work(tape), code)
    yield fault.proposal("do the work inside the tape, at every step", edits, Change.REFRESH)


def compute_on_each_call(fault: Fault) -> Iterator[Proposal]:
    """For an attribute that `build` or `__init__` derives from variables, once."""
    file, statement = fault.file, fault.statement
    method = syntax.scope_of(file, statement)
    match statement, method, file.parents.get(method):
        case (
            ast.Assign([ast.Attribute(ast.Name("self"), name) as target], value),
            ast.FunctionDef(name="__init__" | "build"),
            ast.ClassDef() as owner,
        ):
            uses = syntax.reads(owner, f"self.{name}")
            if syntax.names(value) & (syntax.bound_in(method) - {"self"}) or not _can_be_fresh(fault, value):
                raise NoEditError
            if any(syntax.scope_of(file, use) is method for use in uses):
                raise NoEditError
            code, is_conditional = file.code(value), file.parents[statement] is not method
            if is_conditional:
                code = f"{syntax.atom(code)} if {_condition(file, statement, owner)} else self.{name}"
            others = [
                node
                for other in fault.patch.around(*fault.files)
                for node in other.parents
                if isinstance(node, ast.Attribute) and node.attr == name and node not in (target, *uses)
            ]
            edits: list[Edit] = [] if others or is_conditional else file.remove(statement)
            is_loose = is_conditional or "\n" in code
            for use in uses:
                edits += file.replace(use, syntax.atom(code) if is_loose else syntax.fitted(file, use, code))
            yield fault.proposal(f"compute `self.{name}` each time it is used", edits, Change.REFRESH)


def _condition(file: File, statement: ast.stmt, owner: ast.ClassDef) -> str:
    """When a statement in a method's `if` has run, in terms of attributes that keep their first value."""
    branch = file.parents[statement]
    if not isinstance(branch, ast.If) or file.parents[file.parents[branch]] is not owner:
        raise NoEditError
    stored = [(ast.unparse(t), ast.unparse(v)) for t, v in syntax.assignments(owner) if "." in ast.unparse(t)]
    fixed = {target: value for target, value in stored if [t for t, _ in stored].count(target) == 1}
    kept_as = {value: target for target, value in fixed.items()}
    parts: dict[ast.expr, str] = {}
    for node in ast.walk(branch.test):
        if isinstance(node, ast.Name) and node.id in kept_as:
            parts[node] = kept_as[node.id]
        elif isinstance(node, ast.Call | ast.Name) and ast.unparse(file.parents[node]) not in fixed:
            raise NoEditError
    test = syntax.atom(file.splice(branch.test, parts))
    return test if statement in branch.body else f"not {test}"


def move_into_step(fault: Fault) -> Iterator[Proposal]:
    """For a forward pass whose result is handed to the function that holds the tape: hand it the inputs."""
    file, tape, _ = tapes.tape_of(fault)
    step, statement = syntax.scope_of(file, tape), fault.statement
    if file is not fault.file or not isinstance(step, ast.FunctionDef):
        return
    callers = [call for call in syntax.calls(file.tree) if syntax.last_name(call.func) == step.name]
    match statement, callers:
        case ast.Assign([ast.Name(result)], ast.Call(_, [ast.Name(data)]) as forward), [caller]:
            uses = syntax.reads(syntax.scope_of(file, statement), result)
            passed = [use for use in uses if use in caller.args]
            taken = syntax.names(step) | {parameter.arg for parameter in step.args.args}
            if len(passed) != 1 or data in taken:
                return
            parameter = step.args.args[caller.args.index(passed[0]) + isinstance(caller.func, ast.Attribute)]
            own = set(syntax.reads(step, parameter.arg))
            if fault.effects.possible_in(file, forward):
                return
            edits = file.remove(statement) if set(uses) <= own | set(passed) else []
            edits += file.replace(passed[0], data)
            start, _ = file.extent(parameter)  # type: ignore[arg-type]
            edits.append(Edit(file.path, start, start + len(parameter.arg), data))
            edits += file.insert_before(_first_work(tape), f"{parameter.arg} = {file.code(forward)}")
            yield fault.proposal(f"run the forward pass inside `{step.name}`", edits)


def _precedes(fault: Fault, file: File, tape: ast.With) -> bool:
    """Whether the work stands ahead of the tape, in its function or at the top of its file, and feeds it."""
    first = fault.statement
    if file is not fault.file or tape in [first, *syntax.ancestors(file, first)]:
        return False
    if syntax.scope_of(file, first) is syntax.scope_of(file, tape):
        is_ahead = first.lineno < tape.lineno and file.parents[first] in syntax.ancestors(file, tape)
    else:
        is_ahead = isinstance(file.parents[first], ast.Module)
    return is_ahead and not syntax.names(tape).isdisjoint(_names(carriers(file, first, tape), ast.Store))


def _runs_as_often(file: File, first: ast.stmt, tape: ast.With) -> bool:
    places = [(syntax.scope_of(file, node), syntax.loops_around(file, node)) for node in (first, tape)]
    return places[0] == places[1]


def _can_be_fresh(fault: Fault, node: ast.AST) -> bool:
    """Not if it has an effect, nor if it makes a copy: nobody copies a value that is meant to keep up."""
    copies = any(syntax.last_name(call.func) in _COPIES for call in syntax.calls(node))
    return not copies and not fault.effects.possible_in(fault.file, node)


def _is_between(first: ast.stmt, statement: ast.stmt, tape: ast.With) -> bool:
    return first.lineno < statement.lineno and (statement.end_lineno or 0) < tape.lineno


def _names(statements: list[ast.stmt], context: type[ast.expr_context]) -> set[str]:
    return {name for statement in statements for name in syntax.names(statement, context)}


def _holds_story(fault: Fault, file: File, node: ast.AST) -> bool:
    inside = set(ast.walk(node))
    return any(other is file and place in inside for other, place in fault.story)


def _watches(tape: ast.With) -> list[ast.stmt]:
    return [s for s in tape.body if [syntax.last_name(c.func) for c in syntax.calls(s)[:1]] == ["watch"]]


def _first_work(tape: ast.With) -> ast.stmt:
    """The first statement after the block's `watch` calls."""
    return next((statement for statement in tape.body if statement not in _watches(tape)), tape.body[-1])
