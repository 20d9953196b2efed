"""Reductions that take in the examples of a batch, and what their results go on to meet."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from tapewright.analysis import array_syntax, axes
from tapewright.analysis.axes import LINEAR, SAME_NUMBERS, SUMS, bare, others, tails
from tapewright.graph import Node, Op

PASSES_ON = LINEAR | {Op.SELECT, Op.ASSIGN, Op.SUM}
_FARTHEST = 48


class Meeting(NamedTuple):
    """Another operand on the reduction's way."""

    head: Node
    other: Node
    sign: int
    """Of the reduction in the result."""

    @property
    def op(self) -> Op:
        return self.head.op


def is_reduction(node: Node) -> bool:
    is_named = node.op is Op.SUM and (node.function != "" or node.on_host)
    return is_named or node.op is Op.MAX or node.function in ("logsumexp", "norm")


def reduced_across(node: Node) -> Node | None:
    """The operand of a reduction that takes in the examples."""
    operand = node.inputs[0].tail
    if not node.on_host or (operand.shape is not None and node.shape != operand.shape):
        return operand if axes.drops_rows(node) else None
    # NumPy's work is not recorded, so its source has to show the axis, and that all of a result was used.
    array, operand = array_syntax.reduced_whole(node.place), bare(operand, {Op.CHOICE})
    return operand if array and array_syntax.is_whole_result(array) and operand.shape else None


def is_per_example(meeting: Meeting, batch: int | None) -> bool:
    shape = meeting.other.shape
    if shape is None:  # data that is not in view, beside a batch that is
        return batch is not None and meeting.op in SUMS and not meeting.other.is_literal
    return bool(shape) and shape[0] != 1 and axes.may_be_equal(shape[0], batch)


def onward(start: Node, used: Container[Node]) -> tuple[list[Meeting], bool]:
    """What a value meets as it is added and scaled, and whether something that is not linear follows."""
    signs, meetings, is_bent = {start: 1}, [], False
    pending = [start]
    for node in pending:
        for use in node.uses if len(pending) < _FARTHEST else ():
            head = use.head
            is_reduced = head.op is Op.STACK or (head.op is Op.SUM and not node.is_single)
            if head not in used or head in signs or is_reduced:
                continue
            is_negated = head.op is Op.NEGATE or (head.op is Op.SUBTRACT and use.slot == 1)
            sign = -signs[node] if is_negated else signs[node]
            is_linear = head.op in PASSES_ON and not (head.op is Op.DIVIDE and use.slot)
            if (is_linear and head.op not in SAME_NUMBERS) or head.op is Op.ERROR:
                meetings += [Meeting(head, other, sign) for other in others(use) if other not in signs]
            if is_linear and tails(head).count(node) == 1:
                signs[head] = sign
                pending.append(head)
            else:
                is_bent = True
    return meetings, is_bent
