"""Remedies for work that no tape recorded: do it where the tape is open."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.fix import syntax
from tapewright.fix.editing import Change, Edit, File, NoEditError, Proposal
from tapewright.fix.remedies.fault import Fault

_SUMMARY = "do the work inside the tape"
_COPIES = {"constant", "copy", "deepcopy", "identity", "read_value", "stop_gradient", "value"}


def extend_tape(fault: Fault) -> Iterator[Proposal]:
    """For work after the `with` block: the block grows to hold it."""
    file, tape, _ = fault.tape()
    call = fault.gradient_call()[1]
    block = file.siblings(tape)
    late = [s for s in block if s.lineno > tape.lineno and _holds_story(fault, file, s)]
    if fault.statement not in late and not any(s is not file.statement(call) for s in late):
        return
    between = [s for s in block if tape.lineno < s.lineno and (s.end_lineno or 0) < call.lineno]
    target = call.args[0]
    computed = not isinstance(target, ast.Name | ast.Attribute) and _holds_story(fault, file, target)
    wanted = syntax.names(target)
    moved = [s for s in between if s in late or syntax.names(s, ast.Store) & wanted]
    moved = between[: between.index(moved[-1]) + 1] if moved else []
    code, edits = [], []
    if moved:
        code.append(file.block(moved[0], moved[-1]))
        edits += file.cut_out(moved[0], moved[-1])
    if computed:
        name = syntax.fresh_name(file, "objective")
        code.append(f"{name} = {file.code(target)}")
        edits += file.replace(target, name)
    if code:
        yield fault.proposal(_SUMMARY, edits + file.insert_after(tape.body[-1], "\n".join(code)))


def record_earlier_work(fault: Fault) -> Iterator[Proposal]:
    """For work just before the `with` block. It still runs once, and with the same inputs."""
    file, tape, name = fault.tape()
    first = fault.statement
    if not _precedes(fault, file, tape) or not _runs_as_often(file, first, tape):
        return
    chain, block = _carriers(file, first, tape), file.siblings(first)
    between = [s for s in syntax.statements(syntax.scope_of(file, first)) if _is_between(first, s, tape)]
    passed = [s for s in between if s not in chain]
    made, read = _names(chain, ast.Store), _names(chain, ast.Load)
    can_move = (
        tape in block
        and made.isdisjoint(_names(passed, ast.Load))
        and (made | read).isdisjoint(_names(passed, ast.Store))
        and not any(fault.effects.possible_in(file, statement) for statement in passed)
    )
    if can_move:
        edits = [edit for statement in chain for edit in file.cut_out(statement, statement)]
        code = "\n".join(map(file.block, chain))
        yield fault.proposal(_SUMMARY, edits + file.insert_before(_first_work(tape), code))
    elif len(tape.items) == 1 and name not in _names(between, ast.Store):
        # A tape can be entered again, and what stands between the two blocks stays unrecorded.
        early = [
            s for s in _watches(tape) if syntax.names(s).isdisjoint(_names([first, *between], ast.Store))
        ]
        body = "\n".join([*map(file.code, early), file.block(first, chain[-1])])
        item = tape.items[0]
        opening = f"with {file.code(item.context_expr)} as {name}:\n{file.nested(body, like=tape)}"
        start, end = (
            file.extent(item.context_expr)[0],
            file.extent(item.optional_vars or item.context_expr)[1],
        )
        edits = [*file.cut_out(first, chain[-1], leaving=opening), Edit(file.path, start, end, name)]
        edits += [edit for watch in early for edit in file.remove(watch)]
        yield fault.proposal("open the tape for that work too", edits)


def move_into_loop(fault: Fault) -> Iterator[Proposal]:
    """For work that is done once, ahead of a tape that is opened again and again."""
    file, tape, _ = fault.tape()
    first = fault.statement
    if not _precedes(fault, file, tape) or _runs_as_often(file, first, tape):
        return
    chain, scope = _carriers(file, first, tape), syntax.scope_of(file, first)
    made, inputs = _names(chain, ast.Store), _names(chain, ast.Load) - _names(chain, ast.Store)
    step = syntax.scope_of(file, tape)
    later = [s for s in syntax.statements(scope) if s.lineno > first.lineno and s not in chain]
    rebound = _names(later, ast.Store) | (set() if step is scope else syntax.bound_in(step))
    if rebound & (made | inputs) or not all(_can_be_fresh(fault, statement) for statement in chain):
        raise NoEditError
    if fault.finding.symptom != "none":
        # The tape has a forward pass. What else the loss takes from this work is meant to be older than that.
        reads = [read for name in made for read in syntax.reads(tape, name)]
        if len(reads if fault.finding.symptom == "silent" else set(map(ast.unparse, reads))) > 1:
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
    file, tape, _ = fault.tape()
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
    return is_ahead and not syntax.names(tape).isdisjoint(_names(_carriers(file, first, tape), ast.Store))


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


def _carriers(file: File, first: ast.stmt, tape: ast.With) -> list[ast.stmt]:
    """The statement, and the later assignments in its block by which its results reach the tape."""
    block = file.siblings(first)
    derived, made = [first], syntax.names(first, ast.Store)
    for statement in block[block.index(first) + 1 :]:
        if tape in ast.walk(statement) and not isinstance(statement, ast.FunctionDef | ast.ClassDef):
            break
        if isinstance(statement, ast.Assign | ast.AugAssign) and syntax.names(statement) & made:
            derived.append(statement)
            made |= syntax.names(statement, ast.Store)
    chain, needed = [], syntax.names(tape)
    for statement in reversed(derived):
        if statement is first or syntax.names(statement, ast.Store) & needed:
            chain.append(statement)
            needed |= syntax.names(statement)
    return chain[::-1]


def _watches(tape: ast.With) -> list[ast.stmt]:
    return [s for s in tape.body if [syntax.last_name(c.func) for c in syntax.calls(s)[:1]] == ["watch"]]


def _first_work(tape: ast.With) -> ast.stmt:
    """The first statement after the block's `watch` calls."""
    return next((statement for statement in tape.body if statement not in _watches(tape)), tape.body[-1])
