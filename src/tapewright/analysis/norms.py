"""Vectors that are divided by one length for the whole batch, and then compared as unit vectors."""

from __future__ import annotations

from collections.abc import Container

from tapewright.analysis import axes
from tapewright.analysis.axes import bare, others, tails
from tapewright.graph import Node, Op, downstream


def measured(total: Node, operand: Node) -> Node | None:
    """The vectors, if this reduction is their length or its square."""
    if not total.is_single:
        return None
    if total.function == "norm":
        return operand
    factors = {bare(tail) for tail in tails(operand) if not tail.is_single}
    is_square = operand.op in (Op.SQUARE, Op.MULTIPLY) and len(factors) == 1
    return tails(operand)[0] if total.function == "sum" and is_square else None


def scaled_by(total: Node, vectors: Node) -> Node | None:
    """Where they are given that length. A factor on the way, as for the batch's size, shows another aim."""
    lengths = downstream([total], lambda edge: edge.head.is_single and edge.head.op is not Op.MULTIPLY)
    for use in (use for length in lengths for use in length.uses if use.head.op in (Op.MULTIPLY, Op.DIVIDE)):
        if any(bare(other) is bare(vectors) for other in others(use)):
            return use.head
    return None


def is_compared_by_row(units: Node, used: Container[Node]) -> bool:
    """A limit on a whole batch's power is told apart by the layers that follow it."""
    after = downstream([units], lambda edge: edge.head in used and not edge.head.is_single)
    if any(map(axes.is_layer, after)):
        return False
    return any(node.op is Op.MATMUL or (node.op is Op.SUM and not axes.drops_rows(node)) for node in after)
