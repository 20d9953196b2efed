"""The range to which an activation confines a value, and the values that nothing confines."""

from __future__ import annotations

import math
from collections.abc import Container
from typing import NamedTuple

from tapewright.graph import Array, GradientCall, Node, Op

SAME_NUMBERS = frozenset({Op.IDENTITY, Op.CHOICE, Op.COLLECT, Op.LABEL, Op.MOVE, Op.CAST, Op.RESULT})
PICKS = SAME_NUMBERS | {Op.INDEX, Op.STACK}
"""These give some of the numbers that they are given."""

_ACTIVATIONS = {
    "softmax": (0.0, 1.0),
    "sigmoid": (0.0, 1.0),
    "tanh": (-1.0, 1.0),
    "relu": (0.0, math.inf),
    "relu6": (0.0, 6.0),
    "softplus": (0.0, math.inf),
    "exp": (0.0, math.inf),
}
_LINEAR_MAPS = ("linear", "matmul", "einsum", "conv2d", "bias_add")
_ARITHMETIC = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE)
_DEEPEST = 40
_MASKED = -1e3
SLACK = 0.01
"""Room for an epsilon."""


class Range(NamedTuple):
    low: float
    high: float
    activation: Node

    @property
    def function(self) -> str:
        return function_of(self.activation)

    @property
    def is_probability(self) -> bool:
        """Some of its elements may be masked, as logits are."""
        is_unit = (self.low >= -SLACK or self.low <= _MASKED) and 0 < self.high <= 1 + SLACK
        return is_unit and self.function in ("softmax", "sigmoid")

    def spanning(self, *ends: float) -> Range:
        known = [0.0 if math.isnan(end) else end for end in ends]  # zero times infinity
        return Range(min(known), max(known), self.activation)


def function_of(node: Node) -> str:
    return {Op.SOFTMAX: "softmax", Op.LOG_SOFTMAX: "log_softmax"}.get(node.op, node.function)


def carried(node: Node) -> list[Node]:
    """The values whose numbers are picked or reduced here, without the indices, shapes and axes."""
    if node.unknown or not all(edge.certain for edge in node.inputs):
        return []
    edges = node.inputs[:1] if node.op in (Op.INDEX, Op.MOVE, Op.SUM, Op.MAX) else node.inputs
    return [edge.tail for edge in edges if edge.tail.smooth]


def origin(node: Node, through: Container[Op] = SAME_NUMBERS) -> Node:
    for _ in range(_DEEPEST):
        if node.op not in through or len(tails := carried(node)) != 1:
            break
        node = tails[0]
    return node


def number_of(node: Node) -> float | None:
    return node.number if node.number is not None else origin(node).number


def is_linear_output(node: Node, depth: int = 0) -> bool:
    """Whether weights make it with no activation, so that it may be any number."""
    if depth > _DEEPEST or not (tails := carried(node)):
        return False
    if node.op in PICKS or node.function == "mean":
        return all(is_linear_output(tail, depth + len(tails)) for tail in tails)
    others = [tail for tail in tails if not origin(tail).is_weight and not _reads_a_weight(tail)]
    if node.function in _LINEAR_MAPS:
        return len(others) < len(tails)
    return node.op is Op.ADD and len(others) == 1 < len(tails) and is_linear_output(others[0], depth + 1)


def _reads_a_weight(node: Node) -> bool:
    return node.op is Op.MOVE and any(edge.tail.is_weight for edge in node.inputs)


def _keeps_rows(total: Node, summed: Node) -> bool:
    """Whether a sum runs along the last axis alone, as far as the shapes show."""
    if total.shape is None or summed.shape is None:
        return True
    return total.shape[: len(summed.shape) - 1] == summed.shape[:-1] or set(summed.shape[:-1]) == {1}


class Ranges:
    def __init__(self, call: GradientCall, learned: Container[Node]) -> None:
        """What is `learned` may grow, so its present value bounds nothing."""
        self._call, self._learned = call, learned
        self._known: dict[Node, Range | None] = {}

    def of(self, node: Node, depth: int = 0) -> Range | None:
        if node not in self._known:
            self._known[node] = None  # the graph may have cycles
            # A recording shows only some of what was done to an array on the host.
            if depth < _DEEPEST and not (node.on_host and self._call.observed):
                self._known[node] = self._derive(node, depth + 1)
        return self._known[node]

    def _derive(self, node: Node, depth: int) -> Range | None:
        if ends := _ACTIVATIONS.get(function_of(node)):
            is_plain = node.function != "relu" or len(node.inputs) == 1
            return Range(*ends, node) if is_plain and not node.on_host else None
        if not (tails := carried(node)):
            return None
        if node.op in _ARITHMETIC:
            return self._combined(node, depth)
        if node.op is Op.SELECT:
            return self._selected(tails, depth)
        if node.op is Op.CLIP:
            return self._clipped(node, tails, depth)
        if node.op in PICKS or node.op is Op.MAX or node.function == "mean":
            parts = [part for tail in tails if (part := self.of(tail, depth))]
            ends_of_all = [end for part in parts for end in part[:2]]
            return parts[0].spanning(*ends_of_all) if len(parts) == len(tails) else None
        if node.op in (Op.NEGATE, Op.SUM) and (inner := self.of(tails[0], depth)):
            if node.op is Op.NEGATE:
                return inner.spanning(-inner.low, -inner.high)
            if self._picks_one(origin(tails[0])) and _keeps_rows(node, tails[0]):
                return inner
            return inner._replace(high=math.inf) if inner.low >= 0 else None
        return None

    def _combined(self, node: Node, depth: int) -> Range | None:
        if len(node.inputs) != 2:
            return None
        left, right = (edge.tail for edge in node.inputs)
        for bounded, other in ((left, right), (right, left)):
            if (inner := self.of(bounded, depth)) and (ends := self._ends(other, depth, node.op is Op.ADD)):
                pairs = [(a, b) if bounded is left else (b, a) for a in inner[:2] for b in ends]
                match node.op:
                    case Op.ADD:
                        return inner.spanning(*(a + b for a, b in pairs))
                    case Op.SUBTRACT:
                        return inner.spanning(*(a - b for a, b in pairs))
                    case Op.MULTIPLY:
                        return inner.spanning(*(a * b for a, b in pairs))
                    case Op.DIVIDE if bounded is left and ends[0] > 0:
                        return inner.spanning(*(a / b for a, b in pairs))
        return None

    def _selected(self, tails: list[Node], depth: int) -> Range | None:
        inner = next(filter(None, (self.of(tail, depth) for tail in tails)), None)
        sides = [ends for tail in tails if (ends := self._ends(tail, depth))]
        return inner.spanning(*sides[0], *sides[1]) if inner and len(sides) == len(tails) == 2 else None

    def _ends(self, node: Node, depth: int, may_vary: bool = True) -> tuple[float, float] | None:
        bounds = self.of(node, depth) if may_vary else None
        return bounds[:2] if bounds else self._extent(node)

    def _clipped(self, node: Node, tails: list[Node], depth: int) -> Range | None:
        """A limit on the far side of the range would move it."""
        inner, limits = self.of(tails[0], depth), [self._extent(tail) for tail in tails[1:]]
        if inner is None or (len(tails) > 1 and None in limits):
            return None
        floors = [] if node.function == "minimum" else [limit[1] for limit in limits[:1] if limit]
        ceilings = [] if node.function == "maximum" else [limit[0] for limit in limits[-1:] if limit]
        return inner._replace(low=min([inner.low, *ceilings]), high=max([inner.high, *floors]))

    def _extent(self, node: Node) -> tuple[float, float] | None:
        if (number := number_of(node)) is not None:
            return number, number
        if origin(node).function == "one_hot":
            return 0.0, 1.0
        value = self._fixed(node)
        return None if value is None else (float(value.min()), float(value.max()))

    def _picks_one(self, product: Node) -> bool:
        """Whether a factor is one-hot, so that a sum of the product is one of its elements."""
        for factor in (edge.tail for edge in product.inputs) if product.op is Op.MULTIPLY else ():
            value = self._fixed(factor)
            if origin(factor).function == "one_hot" or (
                value is not None and value.ndim and value.min() >= 0 and value.sum(-1).max() <= 1 + SLACK
            ):
                return True
        return False

    def _fixed(self, node: Node) -> Array | None:
        value = None if node in self._learned else self._call.value(node)
        return value if value is not None and value.size else None
