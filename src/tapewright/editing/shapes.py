"""Make each example meet only its own target, by the shapes that a finding gives."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from tapewright.editing import following, syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Proposal

Shape = list[str]

_SHAPE = r"\(([\w?]+,[\w?, ]*)\)"


def matched(fault: Fault, reshaping: str) -> Iterator[Proposal]:
    """Both ways are offered, since what follows may need either shape. They train alike if both work.

    `reshaping` is the code that gives one tensor the shape of another, with a gap for each.
    """
    file, operands = fault.file, _operands(fault)
    shapes = named_in(fault.finding.message)
    column, vector = shapes if len(shapes) == 2 else ([], [])
    extra = [axis for axis, size in enumerate(column) if size == "1"]
    if not extra or len(column) - len(extra) != len(vector):
        return

    def indexed(operand: ast.expr, index: str, summary: str) -> Proposal:
        # With every axis written out, dropping one from the wrong operand raises.
        indices = ", ".join(index if axis in extra else ":" for axis in range(len(column)))
        edits = file.replace(operand, f"{syntax.atom(file.code(operand))}[{indices}]")
        return fault.proposal(summary.format(f"`{ast.unparse(operand)}`"), edits, Change.LOSS)

    sides = named_in(fault.finding.label, "has shape ")[:2]
    if len(operands) != 2 or sorted(sides) != sorted([column, vector]):
        yield from (indexed(operand, "0", "drop the axis of length one from {}") for operand in operands)
        return
    long, short = operands if sides[0] == column else operands[::-1]
    is_shared = len(following.callers(fault.project, syntax.scope_of(file, long))) > 1
    if is_shared and isinstance(short, ast.Name):  # another caller's shapes may be right already
        edits = file.replace(long, reshaping.format(file.code(long), short.id))
        yield fault.proposal(f"give `{ast.unparse(long)}` the shape of `{short.id}`", edits, Change.LOSS)
    yield indexed(long, "0", "drop the axis of length one from {}")
    yield indexed(short, "None", "add an axis to {}")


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


def named_in(words: str, after: str = "") -> list[Shape]:
    return [found.replace(",", " ").split() for found in re.findall(after + _SHAPE, words)]
