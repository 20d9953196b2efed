"""From a loss or a gradient that is not finite, back to where the first NaN or infinity was made."""

from __future__ import annotations

import math
from enum import Enum, auto
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.graph import Array, Edge, Node, Op, carries_gradient, downstream, upstream


class Made(Enum):
    FORWARD = auto()
    """By an operation, from finite operands."""
    BACKWARD = auto()
    """By the gradient of an operation whose value is finite."""
    BEFORE = auto()
    """By something whose numbers were not seen. The node is the first that is known to hold it."""


class Origin(NamedTuple):
    node: Node
    made: Made
    numbers: Array
    """The value or the gradient that is not finite."""
    turns_nan: Node | None = None
    """Where an infinity becomes a NaN."""
    is_masked: bool = False
    """It does not reach the loss, but its gradient is not masked with it."""


def not_finite(array: Array) -> Array:
    """A mask. Arithmetic on such numbers would make NumPy warn."""
    return (array != array) | (abs(array) == math.inf)


def _is_bad(array: Array | None) -> bool:
    return array is not None and bool(not_finite(array).any())


def _has_nan(array: Array | None) -> bool:
    return array is not None and bool((array != array).any())


class Search:
    def __init__(self, flow: Flow) -> None:
        assert flow.call.observed
        self._flow, self._seen, self._value = flow, flow.call.observed, flow.call.value

    def origin(self) -> Origin | None:
        found = self._behind(self._flow.target) or self._in_backward_pass() or self._by_values_alone()
        return found or self._among_few()

    def _among_few(self) -> Origin | None:
        """With most numbers unknown, any NaN behind the loss is the likeliest cause."""
        is_partly_read = self._seen.not_finite and self._seen.not_finite.is_partly_read
        spoilt = (node for node in self._flow.ancestors if is_partly_read and _has_nan(self._value(node)))
        masked = next(map(self._behind, spoilt), None)
        return masked and masked._replace(is_masked=True)

    def _behind(self, end: Node) -> Origin | None:
        value = self._value
        if value(end) is not None and not _is_bad(value(end)):
            return None
        bad = sorted((n for n in upstream([end], self._may_carry) if _is_bad(value(n))), key=lambda n: n.time)
        first_nan = self._first([node for node in bad if _has_nan(value(node))])
        if first_nan:
            behind = upstream([first_nan], self._may_carry)
            bad = [node for node in bad if node in behind]
        first = self._first(bad)
        if first is None:
            return None
        if first_nan and _is_mask(first, value(first)):
            first = first_nan
        is_seen = first.is_operation and all(value(edge.tail) is not None for edge in first.inputs)
        made = Made.FORWARD if is_seen and first.inputs else Made.BEFORE
        return Origin(first, made, value(first), first_nan if first_nan is not first else None)

    def _first(self, nodes: list[Node]) -> Node | None:
        """The earliest that none of the others feeds. In a loop there may be no such one."""
        fed = downstream((edge.head for node in nodes for edge in node.uses), self._may_carry)
        return next((node for node in nodes if node not in fed), next(iter(nodes), None))

    def _may_carry(self, edge: Edge) -> bool:
        numbers = self._value(edge.tail)
        if numbers is None or not edge.tail.smooth:
            return edge.tail.smooth and edge.head.op is not Op.GRADIENT
        wrong = not_finite(numbers)
        chosen = self._value(edge.head.inputs[0].tail) if edge.head.op is Op.SELECT else None
        if chosen is not None and chosen.dtype.kind == "b" and chosen.ndim == numbers.ndim:
            wrong = wrong & (chosen if edge.slot == 1 else ~chosen)
        return bool(wrong.any())

    def _in_backward_pass(self) -> Origin | None:
        flow, seen = self._flow, self._seen
        spoilt = flow.nodes(s for s in flow.call.sources if s.norm is not None and not math.isfinite(s.norm))
        reached = downstream(
            spoilt, lambda e: e.carries_gradient and (seen.passed(e) is None or _is_bad(seen.passed(e)))
        )
        for node in sorted(reached, key=lambda node: node.time, reverse=True):
            passed = [seen.passed(e) for e in node.inputs if e.tail in reached and _is_bad(seen.passed(e))]
            if passed and not any(map(_is_bad, seen.arriving(node))):
                used = [each for each in (node, *(e.tail for e in node.inputs)) if _is_bad(self._value(each))]
                masked = self._behind(used[0]) if used else None
                return masked._replace(is_masked=True) if masked else Origin(node, Made.BACKWARD, passed[0])
        return None

    def _by_values_alone(self) -> Origin | None:
        """The backward pass of a compiled function is one operation to an eager tape."""
        flow = self._flow
        inside = [n for n in downstream(flow.nodes(flow.connected), carries_gradient) if n.called_at]
        for node in sorted(set(inside) & flow.gets_gradient.keys(), key=lambda node: node.time):
            numbers = self._value(node)
            if _is_bad(numbers) and (masked := self._behind(node)):
                return masked._replace(is_masked=True)
            if node.function == "sqrt" and numbers is not None and (numbers == 0).any():
                slopes = numbers.astype(float)
                slopes[numbers == 0] = math.inf
                return Origin(node, Made.BACKWARD, slopes)
        return None


def _is_mask(node: Node, numbers: Array) -> bool:
    """An infinity that was put there on purpose, to close an option."""
    is_given = not node.is_operation or not node.inputs
    return is_given and not _has_nan(numbers) and bool(((abs(numbers) == math.inf) | (numbers == 0)).all())
