"""Softmaxes that normalise across the examples, whether they are called or written out."""

from __future__ import annotations

from collections.abc import Container

from tapewright.analysis import axes
from tapewright.analysis.axes import SOFTMAXES, others, tails
from tapewright.graph import Edge, Node, Op, downstream, upstream

_POSITIVE = ("exp", "sigmoid", "softplus", "relu")
_KEEPS_FACTORS = (Op.MULTIPLY, Op.IDENTITY, Op.CAST)


def along_first_axis(softmax: Node) -> tuple[Node, Node] | None:
    """The scores and the result of such a softmax."""
    scores = softmax.inputs[0].tail
    if softmax.axes is not None:
        return (scores, softmax) if 0 in softmax.axes else None
    # A framework may swap that axis with the last, and swap them back afterwards.
    back = [use.head for use in softmax.uses if use.head.op is Op.MOVE and use.head.place == softmax.place]
    if scores.op is not Op.MOVE or scores.place != softmax.place or not back or not scores.inputs[1:]:
        return None
    turned, scores = scores.shape or (), scores.inputs[0].tail
    shape = scores.shape or ()
    is_first = len(shape) == 2 or turned[:1] != shape[:1] == turned[-1:]
    return (scores, back[0]) if is_first and len(shape) == len(turned) else None


def normalised_by(total: Node, operand: Node, rows: Container[Node]) -> Node | None:
    """Where positive scores are divided by this sum of theirs, or its logarithm is taken from the scores."""
    is_logarithm = total.function == "logsumexp"
    if not is_logarithm and not (total.function == "sum" and _is_positive(operand)):
        return None
    after = downstream([total], lambda edge: edge.head.shape == total.shape or edge.head.is_single)
    is_logarithm = is_logarithm or any(node.op is Op.LOG for node in after)
    for use in (use for node in after for use in node.uses if use.head not in after):
        for other in (other for other in others(use) if other in rows and other.is_single is False):
            if use.head.op is Op.DIVIDE and use.slot and _is_same(other, operand):
                return use.head
            if use.head.op is Op.SUBTRACT and is_logarithm:
                return use.head
    return None


def is_meant(scores: Node, result: Node, used: Container[Node], rows: Container[Node]) -> bool:
    """Whether the weights pool the first axis, or are normalised along another too."""
    if any(use.head.op in SOFTMAXES and use.head is not result and use.head in used for use in scores.uses):
        return True
    weighted = downstream([result], lambda edge: edge.head in used and _keeps_cells(edge))
    uses = (use for node in weighted for use in node.uses if use.head in used and use.head not in weighted)
    return any(_pools(use, rows) for use in uses)


def _keeps_cells(edge: Edge) -> bool:
    head = edge.head
    if head.op in (Op.SUM, Op.MAX, Op.MATMUL) or head.is_single or axes.may_transpose(head):
        return False
    if head.function == "einsum":
        return False
    return head.op is Op.MULTIPLY or head.shape is None or axes.may_be_same(head.shape, edge.tail.shape)


def _pools(use: Edge, rows: Container[Node]) -> bool:
    head = use.head
    if head.op in (Op.SUM, Op.MAX) and not head.is_single:
        # A library's cross-entropy divides by the row's sum too, which shows nothing of the program's aim.
        divisions = (each.head for each in head.uses if each.head.op is Op.DIVIDE and each.slot)
        return axes.drops_rows(head) or any(division.place != head.place for division in divisions)
    return head.function == "einsum" or (head.op in (Op.MOVE, Op.MATMUL) and head not in rows)


def _is_positive(node: Node) -> bool:
    factors = upstream([node], lambda edge: edge.head.op in _KEEPS_FACTORS)
    return any(factor.function in _POSITIVE or factor.op is Op.SOFTMAX for factor in factors)


def _is_same(one: Node, other: Node) -> bool:
    """Also when it was computed twice."""
    return one is other or (one.function == other.function == "exp" and tails(one) == tails(other))
