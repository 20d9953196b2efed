"""Remedies for the sources of a gradient call: watch them, keep them variables, or name the right ones."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, File, Proposal
from tapewright.frameworks.tensorflow.edits import tapes

_VARIABLE_LISTS = ("trainable_variables", "trainable_weights", "variables", "weights")


def update_in_place(fault: Fault) -> Iterator[Proposal]:
    """For `w = w - step`, which puts a tensor where the variable was."""
    file, statement = fault.file, fault.statement
    match statement:
        case ast.AugAssign(target as left, ast.Add() | ast.Sub() as op, step) | ast.Assign(
            [target], ast.BinOp(left, ast.Add() | ast.Sub() as op, step)
        ) if ast.unparse(left) == ast.unparse(target):
            method = "assign_add" if isinstance(op, ast.Add) else "assign_sub"
            edits = file.replace(statement, f"{file.code(target)}.{method}({file.code(step)})")
            for kept in _kept_values(fault, target):
                edits += file.replace(kept, f"{tapes.tensorflow_name(file)}.identity({file.code(kept)})")
            yield fault.proposal("update the variable in place", edits)


def _kept_values(fault: Fault, variable: ast.expr) -> Iterator[ast.expr]:
    """Where the value of the moment is put by, as in `best = w`. Each would become the variable itself."""
    file, is_attribute = fault.file, isinstance(variable, ast.Attribute)
    scope = file.tree if is_attribute else syntax.scope_of(file, fault.statement)
    asked = [call for call in syntax.calls(scope) if syntax.last_name(call.func) in ("gradient", "watch")]
    sources = {name for call in asked for name in syntax.names(call)}
    for read in syntax.reads(scope, ast.unparse(variable)):
        holders = syntax.ancestors(file, read)
        match next(up for up in holders if not isinstance(up, ast.Tuple | ast.List | ast.Dict | ast.IfExp)):
            case ast.Assign() as statement if sources.isdisjoint(syntax.names(statement, ast.Store)):
                yield read
            case ast.Call(ast.Attribute(attr="append" | "appendleft" | "extend" | "insert" | "put")):
                yield read
            case ast.Yield() | ast.Return() as handed if is_attribute or isinstance(handed, ast.Yield):
                yield read


def scale_initial_value(fault: Fault) -> Iterator[Proposal]:
    """For `0.1 * tf.Variable(x)`, which is a tensor."""
    file = fault.file
    for outer in (node for node in ast.walk(fault.node) if isinstance(node, ast.BinOp)):
        for call in (outer.left, outer.right):
            if isinstance(call, ast.Call) and syntax.last_name(call.func) == "Variable" and call.args:
                scaled = file.splice(outer, {call: syntax.atom(file.code(call.args[0]))})
                edits = file.replace(outer, file.splice(call, {call.args[0]: scaled}))
                yield fault.proposal("do the arithmetic on the initial value", edits)


def watch_source(fault: Fault) -> Iterator[Proposal]:
    file, tape, name = tapes.tape_of(fault)
    sources = syntax.argument(tapes.gradient_call(fault)[1], 1, "sources", "source")
    frozen = any(
        "trainable=False" in ast.unparse(node) for _, node in fault.story if not isinstance(node, ast.With)
    )
    if sources is None or frozen:  # someone said that it is not to be trained
        return
    listed = sources.elts if isinstance(sources, ast.List | ast.Tuple) else [sources]
    if any(syntax.last_name(source) in _VARIABLE_LISTS or syntax.calls(source) for source in listed):
        return
    watch = f"{name}.watch({file.code(sources)})"
    late = [statement for statement in tape.body if ast.unparse(statement) == ast.unparse(ast.parse(watch))]
    made = [s for s in tape.body if syntax.names(s, ast.Store) & set(map(ast.unparse, listed))]
    edits = file.insert_after(made[-1], watch) if made else file.insert_before(tape.body[0], watch)
    edits += [edit for statement in late for edit in file.remove(statement)]
    yield fault.proposal(f"watch `{file.code(sources)}` before it is used", edits)


def watch_variables(fault: Fault) -> Iterator[Proposal]:
    file, tape, _ = tapes.tape_of(fault)
    for keyword in (k for item in tape.items for call in syntax.calls(item) for k in call.keywords):
        if keyword.arg == "watch_accessed_variables":
            yield fault.proposal("let the tape watch its variables", file.replace(keyword.value, "True"))


def swap_arguments(fault: Fault) -> Iterator[Proposal]:
    file, call = tapes.gradient_call(fault)
    if len(call.args) == 2 and syntax.last_name(call.args[0]) in _VARIABLE_LISTS:
        first, second = call.args
        edits = file.replace(first, file.code(second)) + file.replace(second, file.code(first))
        yield fault.proposal("put the loss first and the variables second", edits, Change.VALUE)


def ask_for_updated_variables(fault: Fault) -> Iterator[Proposal]:
    """The update is never edited: it says which variables the user means to train."""
    file, call = tapes.gradient_call(fault)
    sources, updated = syntax.argument(call, 1, "sources"), _updated(file, call)
    if sources and updated and ast.unparse(updated) not in map(ast.unparse, (sources, call.args[0])):
        summary = f"take the gradient for `{file.code(updated)}`, which is what gets updated"
        yield fault.proposal(summary, file.replace(sources, file.code(updated)))


def call_updated_model(fault: Fault) -> Iterator[Proposal]:
    """For a loss computed with a model's twin, such as its slow copy: one proposal for each call of it."""
    file, tape, _ = tapes.tape_of(fault)
    call = tapes.gradient_call(fault)[1]
    sources, updated = syntax.argument(call, 1, "sources"), _updated(file, call)
    if sources and updated and ast.unparse(sources) != ast.unparse(updated):
        return  # the gradient is taken for the wrong model, and no other call would mend that
    match sources:
        case ast.Attribute(model, listed) if listed in _VARIABLE_LISTS:
            name = ast.unparse(model)
            called = [call.func for call in syntax.calls(tape)]
            if name not in map(ast.unparse, called):
                for twin in called:
                    if _made_alike(file, ast.unparse(twin), name):
                        summary = f"call `{name}` in place of `{ast.unparse(file.parents[twin])}`"
                        yield fault.proposal(summary, file.replace(twin, name), Change.VALUE)


def _updated(file: File, gradient_call: ast.Call) -> ast.expr | None:
    """The variable list of the first optimizer call from the gradient call on."""
    first = file.statement(gradient_call).lineno
    later = [call for call in syntax.calls(syntax.scope_of(file, gradient_call)) if call.lineno >= first]
    for call in sorted(later, key=lambda call: call.lineno):
        match call:
            case ast.Call(ast.Attribute(attr="apply_gradients"), [ast.Call(ast.Name("zip"), [_, variables])]):
                return variables
            case ast.Call(ast.Attribute(attr="apply"), [_, variables]):
                return variables
    return None


def _made_alike(file: File, twin: str, model: str) -> bool:
    """Whether both come from one function with the same positional arguments, or the twin is a clone."""
    assigned = syntax.assignments(file.tree)
    makers = {ast.unparse(target): value for target, value in assigned if isinstance(value, ast.Call)}
    if twin not in makers or model not in makers:
        return False
    recipes = [[ast.unparse(part) for part in (makers[n].func, *makers[n].args)] for n in (twin, model)]
    return recipes[0] == recipes[1] or recipes[0][1:] == [model]
