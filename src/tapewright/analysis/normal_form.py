"""A value as a flat list of signed and scaled summands.

The list is the same whatever the brackets, the order of operands, the reductions or the helper functions.
It looks through cuts, so that a value and a constant copy of it can be seen to cancel.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tapewright.graph import Edge, Node, Op

SUMS = frozenset({Op.ADD, Op.SUBTRACT, Op.STACK})
PRODUCTS = frozenset({Op.MULTIPLY, Op.DIVIDE})
_KEEPS_VALUES = frozenset(
    {Op.IDENTITY, Op.CHOICE, Op.COLLECT, Op.LABEL, Op.MOVE, Op.CAST, Op.RESULT, Op.SUM, Op.NEGATE}
)
LINEAR = SUMS | PRODUCTS | _KEEPS_VALUES
_SIGNED = frozenset({Op.ADD, Op.SUBTRACT, Op.NEGATE, Op.IDENTITY})
_LARGEST_COMPARISON = 2_000
_LARGEST_CANCELLING_SUM = 16
_WEIGHTS_PER_NODE = 4  # a discounted sum over n steps would give its first value n of them


class Weight(NamedTuple):
    """A number times some factors whose values are not known, and are taken to be positive."""

    number: float = 1.0
    factors: frozenset[Node | None] = frozenset()
    """None stands for any that has no history."""

    def times(self, other: Weight) -> Weight:
        return Weight(self.number * other.number, self.factors | other.factors)

    def opposes(self, other: Weight) -> bool:
        return self.number * other.number < 0

    def is_near(self, other: Weight, ratio: float = 1.0) -> bool:
        """In size, whatever the signs. The other may have further factors, such as a mask."""
        small, large = sorted([abs(self.number), abs(other.number)])
        return self.factors <= other.factors and large <= small * ratio * (1 + 1e-6)

    def is_smaller(self, other: Weight) -> bool:
        if self.factors != other.factors:
            return self.factors > other.factors
        return abs(self.number) < abs(other.number) and not self.is_near(other)


@dataclass(eq=False, repr=False, slots=True)
class Summand:
    value: Node
    weight: Weight
    edge: Edge | None = None
    """The first edge of its way to the whole."""
    within: Summand | None = None
    is_cut: bool = False
    """Whether that way has an edge that carries no gradient."""
    is_sure: bool = True
    """False behind a factor of unknown rank, which may be a weight for each element and no scale."""

    @property
    def way(self) -> list[Edge]:
        way: list[Edge] = []
        step: Summand | None = self
        while step and step.edge:
            way.append(step.edge)
            step = step.within
        return way


def summands(
    whole: Node, varying: Container[Node], live: Container[Node] = (), limit: float = math.inf
) -> list[Summand]:
    """Only what is `varying` is taken apart. A `live` value may be scaled by a number that varies too.

    `limit` bounds the number of values looked at.
    """
    found: list[Summand] = []
    pending = [Summand(whole, Weight())]
    seen: dict[tuple[Node, bool], set[Weight]] = defaultdict(set)
    for count, part in enumerate(pending):
        is_open = count < limit and part.value.op in LINEAR and part.value in varying
        operands = list(_operands(part.value, varying, live)) if is_open else []
        if not operands:
            found.append(part)
        for edge, scale, is_sure in operands:
            weight, is_cut = part.weight.times(scale), part.is_cut or not edge.carries_gradient
            weights = seen[edge.tail, is_cut]
            if weight not in weights and len(weights) < _WEIGHTS_PER_NODE:
                weights.add(weight)
                pending.append(Summand(edge.tail, weight, edge, part, is_cut, is_sure and part.is_sure))
    return found


def _operands(
    node: Node, varying: Container[Node], live: Container[Node]
) -> Iterator[tuple[Edge, Weight, bool]]:
    """Nothing if the node is to be kept whole."""
    if not node.smooth or not all(edge.certain for edge in node.inputs):
        return
    if node.op in PRODUCTS:
        yield from _scaled(node, varying, live)
    elif node.op is not Op.CHOICE or node in live or len(node.inputs) == 1:
        for edge in node.inputs:
            is_negative = node.op is Op.NEGATE or (node.op is Op.SUBTRACT and edge.slot == 1)
            if edge.tail.smooth or node.op in SUMS:
                yield edge, Weight(-1.0 if is_negative else 1.0), True


def _scaled(
    product: Node, varying: Container[Node], live: Container[Node]
) -> Iterator[tuple[Edge, Weight, bool]]:
    scaled = [edge for edge in product.inputs if edge.tail in varying]
    singles: list[bool | None] = []
    if len(scaled) > 1:  # the scale may be computed from the sources, as an adaptive weight is
        singles = [edge.tail.is_single for edge in scaled if edge.tail not in live]
        scaled = [edge for edge in scaled if edge.tail in live]
    if len(scaled) != 1 or False in singles or (product.op is Op.DIVIDE and scaled[0].slot):
        return
    weight = Weight()
    for factor in (edge.tail for edge in product.inputs if edge is not scaled[0]):
        if factor.number:
            weight = weight.times(Weight(1 / factor.number if product.op is Op.DIVIDE else factor.number))
        elif factor.is_single is not False:  # a weight for each element does not scale the whole
            weight = weight.times(_unknown_factor(factor))
    yield scaled[0], weight, None not in singles


def _unknown_factor(factor: Node) -> Weight:
    """Two reads of one coefficient are the same factor."""
    sign = 1.0
    while factor.op in _KEEPS_VALUES and len(factor.inputs) == 1 and factor.inputs[0].tail.time < factor.time:
        factor, sign = factor.inputs[0].tail, -sign if factor.op is Op.NEGATE else sign
    has_history = factor.inputs or factor.op is Op.VARIABLE or factor.unknown
    return Weight(sign, frozenset([factor if has_history else None]))


def cancels_a_value(whole: Node, live: Container[Node]) -> bool:
    """Whether a live value is both added and taken away, element by element."""
    totals: dict[Node, float] = defaultdict(float)
    for part in summands(whole, live, limit=_LARGEST_CANCELLING_SUM):
        if part.value in live and not part.is_cut and all(e.head.op in _SIGNED for e in part.way):
            totals[part.value] += part.weight.number
    return 0 in totals.values()


def is_same_computation(one: Node, other: Node) -> bool:
    """Whether the same operations made both, from the same variables and data."""
    pending = [(one, other)]
    seen = set(pending)
    for left, right in pending:
        if left is right:
            continue
        is_alike = all(
            getattr(left, fact) == getattr(right, fact) for fact in ("op", "name", "shape", "number")
        )
        is_constant = left.is_literal or left.op is Op.CHOICE  # an array enters anew at each use
        if not is_alike or len(left.inputs) != len(right.inputs) or len(seen) > _LARGEST_COMPARISON:
            return False
        if left.op is Op.VARIABLE or not (left.inputs or is_constant):
            return False
        pairs = {(mine.tail, theirs.tail) for mine, theirs in zip(left.inputs, right.inputs, strict=True)}
        pending += pairs - seen
        seen |= pairs
    return True
