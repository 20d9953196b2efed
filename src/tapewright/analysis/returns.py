"""A reward plus a discounted estimate, as a bootstrapped target is made.

`Roles` takes any model's output that is added to data for a bootstrap. That is enough to choose between two
faults, but a finding of its own needs to see the discount.
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.analysis.normal_form import summands
from tapewright.analysis.ranges import number_of, origin
from tapewright.graph import Edge, Node, Op

_HANDS_ON = (Op.INDEX, Op.SELECT, Op.SCATTER, Op.CLIP, Op.ASSIGN)
_LARGEST_SUM = 64
_DEEPEST = 3
_LEAST_DISCOUNT = 0.5


class Part(NamedTuple):
    value: Node
    scale: float
    way: list[Edge]
    is_data: bool
    """It does not vary, and the program itself adds it."""

    def opposes(self, other: Part) -> bool:
        return self.scale * other.scale < 0


def parts_of(whole: Node, varying: Container[Node], sign: float = 1.0, depth: int = 0) -> list[Part]:
    """Its summands, also those of a sum with data that is then picked, clipped or put into an array."""
    found = []
    for summand in summands(whole, varying, varying, limit=_LARGEST_SUM):
        value, scale, way = summand.value, sign * summand.weight.number, summand.way
        is_open = value.op in _HANDS_ON and value in varying and depth < _DEEPEST
        inner = [
            part._replace(way=[*part.way, edge, *way])
            for edge in (value.inputs if is_open else ())
            if edge.tail in varying
            for part in parts_of(edge.tail, varying, scale, depth + 1)
        ]
        if any(part.is_data for part in inner):
            found += inner
        else:
            is_added = any(edge.head.op in (Op.ADD, Op.SUBTRACT) and not edge.head.layer for edge in way)
            is_data = is_added and value not in varying and not (value.is_literal and _is_spelled_out(value))
            found.append(Part(value, scale, way, is_data))
    return found


def _is_spelled_out(value: Node) -> bool:
    """An epsilon, or the start of a sum. A reward of 1 for every step may be written as a number too."""
    return abs(value.number or 0) < _LEAST_DISCOUNT


def rewards_of(flow: Flow, estimate: Part, parts: list[Part], apart_from: Part | None = None) -> list[Part]:
    """The data to which it is added after it was scaled by up to 1, masked or maximised.

    A factor that it shares with the data, or with `apart_from`, is no discount.
    """
    data = (part for part in parts if part.is_data and not part.opposes(estimate))
    other_way = apart_from.way if apart_from else []
    return [reward for reward in data if _is_discounted(flow, estimate, reward, other_way)]


def _is_discounted(flow: Flow, estimate: Part, reward: Part, other_way: list[Edge]) -> bool:
    shared = {edge.head for edge in (*reward.way, *other_way)}
    products = [edge for edge in estimate.way if edge.head not in shared and edge.head.op is Op.MULTIPLY]
    factors = [each.tail for edge in products for each in edge.head.inputs if each is not edge]
    # One number that is added to a maximum is a margin.
    is_best = origin(estimate.value).op is Op.MAX and reward.value.shape != ()
    return (bool(factors) or is_best) and all(_may_discount(flow, factor) for factor in factors)


def _may_discount(flow: Flow, factor: Node) -> bool:
    if (number := number_of(factor)) is not None:
        return _LEAST_DISCOUNT <= number <= 1
    value = flow.call.value(factor)
    if value is None or not value.size:
        return factor not in flow.live
    return bool(value.min() >= 0 and value.max() <= 1 and (value.max() >= _LEAST_DISCOUNT or not value.any()))
