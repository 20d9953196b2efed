"""Where a loss measures the distance between two values, and which of their elements count."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.analysis.ranges import SAME_NUMBERS, number_of, origin
from tapewright.graph import Array, Edge, Node, Op, downstream

_MEASURES = ("abs", "l2_loss", "norm")
_SCORES = ("score", "nll_loss", "kl_div", "binary_cross_entropy", "binary_cross_entropy_with_logits")
_NO_DISTANCE = ("exp", "log", "sigmoid", "tanh")


class Regression(NamedTuple):
    difference: Node
    sides: tuple[Node, Node]


def is_distance(node: Node) -> bool:
    """Whether it grows with the size of its input, whatever the sign."""
    tails = [edge.tail for edge in node.inputs]
    if node.op is Op.MULTIPLY:
        return len(tails) == 2 and tails[0] is tails[1]
    if node.op is Op.SQUARE:
        return len(tails) == 1 or (len(tails) == 2 and number_of(tails[1]) == 2)
    return node.function in _MEASURES or (node.op is Op.ERROR and node.function not in _SCORES)


def regressions(flow: Flow) -> Iterator[Regression]:
    for node in flow.gets_gradient:
        if node not in flow.live or not node.inputs or not is_distance(node):
            continue
        difference = node if node.op is Op.ERROR else _unscaled(flow, node.inputs[0].tail)
        if difference.op in (Op.ERROR, Op.SUBTRACT) and len(difference.inputs) >= 2:
            yield Regression(difference, (difference.inputs[0].tail, difference.inputs[1].tail))


def _unscaled(flow: Flow, node: Node) -> Node:
    """A difference may be masked, or put into other units, before it is squared."""
    for _ in range(3):
        node = origin(node, SAME_NUMBERS | {Op.NEGATE})
        live = [edge for edge in node.inputs if edge.tail in flow.live]
        if node.op not in (Op.MULTIPLY, Op.DIVIDE, Op.SELECT) or len(live) != 1:
            break
        node = live[0].tail
    return node


def counted_elements(flow: Flow, error: Node, mask: Array) -> Array | None:
    """`mask`, less what is masked on the way to the loss. None if the error is not plainly minimised."""
    after = downstream([error], lambda edge: edge.carries_gradient and edge.head in flow.gets_gradient)
    measured = downstream(filter(is_distance, after)) if error.op is Op.SUBTRACT else after
    for node in list(after)[1:]:
        own = [edge for edge in node.inputs if edge.tail in after]
        others = [edge for edge in node.inputs if edge.tail not in after]
        if node.op in (Op.INDEX, Op.MATMUL) or node.function in _NO_DISTANCE:
            return None
        if node in measured and _is_negated(node, own):
            return None
        if node.op is Op.SELECT and len(own) == 1:
            chosen = _aligned(flow.call.value(node.inputs[0].tail), mask)
            if chosen is None:
                return None
            mask = mask & (chosen == (own[0].slot == 1))
        elif node.op is Op.MULTIPLY and others and not others[0].tail.is_single:
            factor = None if others[0].tail in flow.live else _aligned(flow.call.value(others[0].tail), mask)
            if factor is None or (node in measured and factor.min() < 0):
                return None
            mask = mask & (factor != 0)
    return mask


def _is_negated(node: Node, own: list[Edge]) -> bool:
    """As in a log-probability."""
    if node.op is Op.MULTIPLY:
        return any((number_of(edge.tail) or 0) < 0 for edge in node.inputs)
    return node.op is Op.NEGATE or (node.op is Op.SUBTRACT and all(edge.slot == 1 for edge in own))


def _aligned(factor: Array | None, mask: Array) -> Array | None:
    """One that comes after a sum has only the leading axes."""
    if factor is None:
        return None
    padding = (1,) * (mask.ndim - factor.ndim)
    for shape in (factor.shape + padding, padding + factor.shape):
        if len(shape) == mask.ndim and all(a in (1, b) for a, b in zip(shape, mask.shape, strict=True)):
            return factor.reshape(shape)
    return None
