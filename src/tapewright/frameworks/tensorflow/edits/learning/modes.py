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
    code, edits = _mode_at(fault, file, node, turns_on=turns_on)
    match node:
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


def _mode_at(fault: Fault, file: File, node: ast.AST, *, turns_on: bool) -> tuple[str, list[Edit]]:
    """The code that gives the right mode at this place, and the edits that bring it there."""
    function = syntax.scope_of(file, node)
    if tapes.is_under_tape(file, node) or not isinstance(function, ast.FunctionDef):
        return str(turns_on), []
    is_taken = _MODE in syntax.parameters(function)
    if function.name == "call":  # Keras hands it the mode
        return _MODE, [] if is_taken else arguments.parameter_added(file, function, f"{_MODE}=False")
    if _modes(fault, file, node) != {True, False}:
        return str(turns_on), []
    if is_taken:
        return _MODE, []
    edits = arguments.parameter_added(file, function, f"{_MODE}=False")
    for other, call in following.callers(fault.files, function):
        if not following.function_called(fault.files, other, call) or function in syntax.ancestors(
            other, call
        ):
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
    callers = [] if function in inside else following.callers(fault.files, function)
    return {mode for each in callers for mode in _modes(fault, *each, (*inside, function))} or {False}
