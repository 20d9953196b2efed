"""The same formula, written so that it and its gradient stay finite."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, Proposal
from tapewright.frameworks.tensorflow.edits import tapes
from tapewright.frameworks.tensorflow.edits.tapes import is_call_of

_FRAGILE = ("log", "sqrt", "rsqrt", "pow", "power", "exp", "reciprocal")
_OF_ZERO = re.compile(r"` (of|at) -?0( and -?0)? (gives|is)")


def mask_the_input(fault: Fault) -> Iterator[Proposal]:
    """A `where` sends a zero into the branch that it does not take, and zero times NaN is NaN."""
    file, node = fault.file, fault.node
    if (
        not fault.says("a mask keeps that")
        or not isinstance(node, ast.expr)
        or not (found := _masking(file, node))
    ):
        return
    condition, branch, is_taken = found
    if fault.effects.possible_in(file, condition) or not following.holds_at(file, condition, node):
        return
    edits: list[Edit] = []
    for operand in filter(None, map(_fragile_operand, ast.walk(branch))):
        sides = f"{file.code(operand)}, 1.0" if is_taken else f"1.0, {file.code(operand)}"
        new = file.replace(operand, f"{tapes.tensorflow_name(file)}.where({file.code(condition)}, {sides})")
        edits += [] if any(edit.overlaps(other) for edit in new for other in edits) else new
    yield fault.proposal(
        "give the masked elements a safe value before the operation too", edits, Change.FINITE
    )


def steady_logarithms(fault: Fault) -> Iterator[Proposal]:
    """All those of the statement, since the two of a binary cross-entropy fail at different steps."""
    file = fault.file
    if is_call_of(file, fault.node, "log") and _OF_ZERO.search(fault.finding.label):
        logs = [call for call in syntax.calls(fault.statement) if is_call_of(file, call, "log")]
        exact = {call: _from_logits(fault, call) for call in logs}
        edits = [
            edit
            for call, code in exact.items()
            for edit in (file.replace(call, code) if code else _raised(file, call.args[0], "1e-8"))
        ]
        summary = "take the logarithm from the logits" if all(exact.values()) else "keep the logarithm from 0"
        yield fault.proposal(summary, edits, Change.FINITE)


def keep_from_zero(fault: Fault) -> Iterator[Proposal]:
    file, node, tf = fault.file, fault.node, tapes.tensorflow_name(fault.file)
    is_at_zero = bool(_OF_ZERO.search(fault.finding.label))
    match node:
        case ast.Call(_, [value]) if is_at_zero and is_call_of(file, node, "sqrt"):
            edits = _raised(file, value, "1e-12")
        case ast.BinOp(value, ast.Pow(), ast.Constant(0.5)) if fault.says(" at 0 and 0.5 "):
            edits = _raised(file, value, "1e-12")
        case ast.BinOp(_, ast.Div(), value) if is_at_zero or fault.says("NumPy warned here: invalid value"):
            edits = _raised(file, value, "1e-8")
        case ast.Call(_, [value], named) if is_at_zero and is_call_of(file, node, "norm"):
            if any(each.arg not in ("axis", "keepdims") for each in named):
                return
            options = "".join(f", {each.arg}={file.code(each.value)}" for each in named)
            squares = f"{tf}.reduce_sum({tf}.square({file.code(value)}){options})"
            edits = file.replace(node, f"{tf}.sqrt({squares} + 1e-12)")
        case _:
            return
    yield fault.proposal("add a tiny number where there may be a 0", edits, Change.FINITE)


def _from_logits(fault: Fault, log: ast.Call) -> str | None:
    file, tf = fault.file, tapes.tensorflow_name(fault.file)
    match log.args[0]:
        case ast.BinOp(ast.Constant(1), ast.Sub(), given):
            is_rest = True
        case given:
            is_rest = False
    other, made = following.origin(fault.project, file, given)
    if other is not file or not isinstance(made, ast.Call) or not made.args:
        return None
    # Elsewhere the logits must still be at hand, and not be computed again.
    if made is not given and (syntax.calls(made.args[0]) or not following.holds_at(file, made, log)):
        return None
    logits = file.code(made.args[0])
    if is_call_of(file, made, "sigmoid"):
        return f"{tf}.math.log_sigmoid({f'-{syntax.atom(logits)}' if is_rest else logits})"
    if is_call_of(file, made, "softmax") and not is_rest:
        axis = syntax.argument(made, 1, "axis")
        return f"{tf}.nn.log_softmax({logits}{f', axis={file.code(axis)}' if axis else ''})"
    return None


def _raised(file: File, value: ast.expr, tiny: str) -> list[Edit]:
    match value:
        case ast.BinOp(_, ast.Add(), ast.Constant()) | ast.Constant():
            return []
    code = file.code(value) if isinstance(value, ast.BinOp) else syntax.atom(file.code(value))
    return file.replace(value, syntax.fitted(file, value, f"{code} + {tiny}"))


def _masking(file: File, node: ast.expr) -> tuple[ast.expr, ast.expr, bool] | None:
    """The condition of the `where` that this value goes into, its branch, and whether that is the first."""
    inside = [node, *(up for up in syntax.ancestors(file, node) if isinstance(up, ast.expr))]
    uses = [(each, each) for each in inside]
    uses += [(inside[-1], read) for other, read in following.readers([file], file, inside[-1])]
    for branch, use in uses:
        where = file.parents[use]
        if isinstance(where, ast.Call) and is_call_of(file, where, "where") and use in where.args[1:]:
            return where.args[0], branch, use is where.args[1]
    return None


def _fragile_operand(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.BinOp(_, ast.Pow(), ast.Constant(int(power))) if power >= 0:
            return None
        case ast.BinOp(operand, ast.Pow()) | ast.BinOp(_, ast.Div(), operand):
            return None if isinstance(operand, ast.Constant) else operand
        case ast.Call(function, [operand, *_]) if syntax.last_name(function) in _FRAGILE:
            return operand
    return None
