"""Make each example meet only its own target, and keep to its own axis."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapewright.editing import arguments, following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Proposal
from tapewright.frameworks.tensorflow.edits import kinds, tapes

Shape = list[str]

_SHAPE = r"\(([\w?]+,[\w?, ]*)\)"
_REDUCTION = re.compile(r"(reduce_)?(sum|mean|a?max|logsumexp)")


def match_shapes(fault: Fault) -> Iterator[Proposal]:
    """Both ways are offered, since what follows may need either shape. They train alike if both work."""
    file, operands = fault.file, _operands(fault)
    shapes = _shapes(fault.finding.message)
    column, vector = shapes if len(shapes) == 2 else ([], [])
    extra = [axis for axis, size in enumerate(column) if size == "1"]
    if not extra or len(column) - len(extra) != len(vector):
        return

    def indexed(operand: ast.expr, index: str, summary: str) -> Proposal:
        # With every axis written out, dropping one from the wrong operand raises.
        indices = ", ".join(index if axis in extra else ":" for axis in range(len(column)))
        edits = file.replace(operand, f"{syntax.atom(file.code(operand))}[{indices}]")
        return fault.proposal(summary.format(f"`{ast.unparse(operand)}`"), edits, Change.LOSS)

    sides = _shapes(fault.finding.label, "has shape ")[:2]
    if len(operands) != 2 or sorted(sides) != sorted([column, vector]):
        yield from (indexed(operand, "0", "drop the axis of length one from {}") for operand in operands)
        return
    long, short = operands if sides[0] == column else operands[::-1]
    is_shared = len(following.callers(fault.project, syntax.scope_of(file, long))) > 1
    if is_shared and isinstance(short, ast.Name):  # another caller's shapes may be right already
        tf = tapes.tensorflow_name(file)
        edits = file.replace(long, f"{tf}.reshape({file.code(long)}, {tf}.shape({short.id}))")
        yield fault.proposal(f"give `{ast.unparse(long)}` the shape of `{short.id}`", edits, Change.LOSS)
    yield indexed(long, "0", "drop the axis of length one from {}")
    yield indexed(short, "None", "add an axis to {}")


def work_along_last_axis(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if not isinstance(call, ast.Call) or "axis=-1" not in fault.finding.help:
        return
    call = call.func if isinstance(call.func, ast.Call) else call  # a layer that is made on the spot
    name, callee = syntax.last_name(call.func), kinds.callee(file, call)
    position = 0 if callee.startswith(".") or name == "Softmax" else 1
    is_softmax = name.lower().endswith("softmax") and syntax.argument(call, position, "axis")
    if not is_softmax and not (_REDUCTION.fullmatch(name) and "." in callee):
        return
    keeps = "keepdims" in fault.finding.help and not arguments.keyword(call, "keepdims")
    # Scores for attention have a last axis of one, and their own axis before that.
    is_score = is_softmax and any(shape[2:] == ["1"] for shape in _shapes(fault.finding.label))
    code = "1" if is_score else "-1, keepdims=True" if keeps else "-1"
    yield fault.proposal(
        "work along each example's own axis",
        arguments.given(file, call, "axis", code, position),
        Change.FORWARD,
    )


def weight_before_reducing(fault: Fault) -> Iterator[Proposal]:
    file, call, summary = fault.file, fault.node, "keep one loss for each example until it is weighted"
    if not isinstance(call, ast.Call) or not fault.says("before it is weighted"):
        return
    if _REDUCTION.fullmatch(syntax.last_name(call.func)) and len(call.args) == 1 and not call.keywords:
        if [len(shape) for shape in _shapes(fault.finding.label)] == [1]:
            yield fault.proposal(summary, syntax.unwrapped(file, call, call.args[0]), Change.LOSS)
        else:
            yield fault.proposal(summary, arguments.given(file, call, "axis", "-1"), Change.LOSS)
        return
    other, maker = following.origin(fault.project, file, call.func)
    is_loss = isinstance(maker, ast.Call) and ".losses." in syntax.qualified(other, maker.func)
    uses = [use for each in fault.project for use in syntax.mentions(each, syntax.last_name(call.func))]
    if isinstance(maker, ast.Call) and is_loss and len(uses) <= 1:
        yield fault.proposal(summary, arguments.given(other, maker, "reduction", '"none"'), Change.LOSS)


def _operands(fault: Fault) -> list[ast.expr]:
    match fault.node:
        case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
            return [left, right]
        case ast.AugAssign(value=value):
            return [value]
        case ast.Call(_, given, named):
            values = [*given, *(each.value for each in named)]
            return [each for each in values if not isinstance(each, ast.Constant | ast.Starred)]
    return []


def _shapes(words: str, after: str = "") -> list[Shape]:
    return [found.replace(",", " ").split() for found in re.findall(after + _SHAPE, words)]
