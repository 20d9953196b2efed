"""Tell a model whether it is training: true under the tape, and false elsewhere."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.frameworks.tensorflow.edits import tapes

_MODE = "training"


def set_mode(fault: Fault) -> Iterator[Proposal]:
    file, node, turns_on = fault.file, fault.node, fault.says("off during training")
    if not turns_on and _is_sampled(file, node):
        return
    code, edits = _mode_at(fault, file, node, turns_on=turns_on)
    match node:
        case ast.Constant(bool()) if code != _MODE and _may_build_a_model(fault, node, turns_on=turns_on):
            yield fault.proposal(
                "leave the mode to the model's caller", file.replace(node, "None"), Change.FORWARD
            )
            return
        case ast.Constant(bool()):
            edits += file.replace(node, code)
        case ast.Call(args=[value, *_]) if syntax.qualified(file, node.func).endswith("nn.dropout"):
            if code != _MODE or not isinstance(value, ast.Name):
                raise NoEditError
            edits += file.replace(
                node, syntax.fitted(file, node, f"{file.code(node)} if {code} else {value.id}")
            )
        case ast.Call():
            named = re.search(r"leaves out `(\w+)`", fault.finding.label)
            edits += arguments.given(file, node, named[1] if named else _MODE, code)
        case _:
            raise NoEditError  # the mode is computed
    summary = f"hand down `{_MODE}`" if code == _MODE else f"pass `{_MODE}={code}`"
    yield fault.proposal(summary, edits, Change.FORWARD)


def _is_sampled(file: File, node: ast.AST) -> bool:
    """The same pass, again and again, is Monte Carlo dropout. That needs the mode for some of its layers."""
    call = next(up for up in (node, *syntax.ancestors(file, node)) if isinstance(up, ast.Call | ast.Module))
    for loop in syntax.ancestors(file, node):
        if isinstance(loop, ast.ListComp | ast.GeneratorExp | ast.For):
            is_all = not isinstance(loop, ast.For) or len(loop.body) == 1
            return is_all and not syntax.names(loop, ast.Store) & syntax.names(call)
    return False


def _may_build_a_model(fault: Fault, flag: ast.AST, *, turns_on: bool) -> bool:
    """A mode that is given while a functional model is made holds for all of that model's passes."""
    file = fault.file
    if True in _modes(fault, file, flag):
        return False
    call = next(up for up in syntax.ancestors(file, flag) if isinstance(up, ast.Call | ast.Module))
    _, made = following.origin([file], file, call.func) if isinstance(call, ast.Call) else (file, call)
    return turns_on or (isinstance(made, ast.Call) and ".layers." in syntax.qualified(file, made.func))


def _mode_at(fault: Fault, file: File, node: ast.AST, *, turns_on: bool) -> tuple[str, list[Edit]]:
    """The code that gives the right mode at this place, and the edits that bring it there."""
    function = syntax.scope_of(file, node)
    if tapes.is_under_tape(file, node) or not isinstance(function, ast.FunctionDef):
        return str(turns_on), []
    is_taken = _MODE in syntax.parameters(function)
    if function.name == "call":  # Keras hands it the mode
        return _MODE, [] if is_taken else arguments.parameter_added(file, function, f"{_MODE}=False")
    if _modes(fault, file, node) != {True, False} and function.name != "__call__":
        return str(turns_on), []
    if is_taken:
        return _MODE, []
    edits = arguments.parameter_added(file, function, f"{_MODE}=False")
    for other, call in following.callers(fault.project, function):
        is_its_own = function.name == "__call__" or following.function_called(fault.project, other, call)
        if not is_its_own or function in syntax.ancestors(other, call):
            raise NoEditError  # it has a namesake, or calls itself
        if True in _modes(fault, other, call):
            code, further = _mode_at(fault, other, call, turns_on=True)
            edits += [*further, *arguments.given(other, call, _MODE, code)]
    return _MODE, edits


def _modes(fault: Fault, file: File, node: ast.AST, inside: tuple[ast.AST, ...] = ()) -> set[bool]:
    """For each way to reach this place: whether it is under a tape."""
    function = syntax.scope_of(file, node)
    if tapes.is_under_tape(file, node):
        return {True}
    if getattr(function, "name", "") == "call":
        return {True, False}
    callers = [] if function in inside else following.callers(fault.project, function)
    return {mode for each in callers for mode in _modes(fault, *each, (*inside, function))} or {False}
