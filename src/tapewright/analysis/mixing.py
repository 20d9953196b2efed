"""Operations that run across the examples of a batch, where each example was meant to have its own.

Most that do so are right, as a baseline or a normalisation is. So only the forms in `Mix` are looked for.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tapewright.analysis import array_syntax, axes, softmaxes
from tapewright.analysis.axes import LINEAR, SAME_NUMBERS, SOFTMAXES, SUMS, bare, others, tails
from tapewright.analysis.flow import Flow
from tapewright.graph import Node, Op, Shape, upstream
from tapewright.graph.nodes import Nodes

_LOGARITHMS = {Op.LOG, Op.LOG_SOFTMAX, Op.CROSS_ENTROPY}
_LINEAR = LINEAR | {Op.SELECT, Op.ASSIGN}
_TERMS = _LINEAR | {Op.SUM, Op.INDEX}
_FARTHEST = 48
_MOST_SUSPECTS = 512


class Mix(Enum):
    SOFTMAX = auto()
    DENOMINATOR = auto()
    """Of a softmax that is written out."""
    DUELING = auto()
    NEXT_VALUE = auto()
    """Of a bootstrapped target."""
    LOG_PROBABILITY = auto()
    WEIGHTED = auto()
    """A loss that is one number already, and is then weighted example by example."""


class Mixed(NamedTuple):
    mix: Mix
    node: Node
    shape: Shape
    """Of its operand."""
    meets: Node | None = None
    """Where its result is combined with each example again."""


class _Meeting(NamedTuple):
    """Another operand on the reduction's way."""

    head: Node
    other: Node
    sign: int
    """Of the reduction in the result."""

    @property
    def op(self) -> Op:
        return self.head.op


class Mixing:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow

    def found(self) -> Iterator[Mixed]:
        """Each place is judged once, however often a loop ran it."""
        nodes = [node for node in self._flow.ancestors if node.inputs]
        suspects = {(n.place, n.op): n for n in nodes if n.op in SOFTMAXES or _is_reduction(n)}
        for node in islice(suspects.values(), _MOST_SUSPECTS):
            if mixed := self._softmax(node) if node.op in SOFTMAXES else self._reduction(node):
                yield mixed

    @cached_property
    def _rows(self) -> Nodes:
        return axes.rows(self._flow.ancestors)

    def _has_classes(self, node: Node) -> bool:
        return axes.has_classes(node) and node in self._rows

    def _softmax(self, node: Node) -> Mixed | None:
        if not (ends := softmaxes.along_first_axis(node)) or not self._has_classes(ends[0]):
            return None
        is_meant = softmaxes.is_meant(*ends, self._flow.ancestors, self._rows)
        return None if is_meant else Mixed(Mix.SOFTMAX, node, ends[0].shape)

    def _reduction(self, node: Node) -> Mixed | None:
        if (operand := _reduced_across(node)) is None:
            return None
        if axes.has_classes(operand) and (meets := softmaxes.normalised_by(node, operand, self._rows)):
            is_meant = softmaxes.is_meant(operand, meets, self._flow.ancestors, self._rows)
            is_fault = operand in self._rows and not is_meant
            return Mixed(Mix.DENOMINATOR, node, operand.shape, meets) if is_fault else None
        meetings, is_bent = self._onward(node)
        wide = [each for each in meetings if _is_per_example(each, axes.batch_size(operand))]
        mix = None
        if wide and self._is_dueling(operand, wide):
            mix = Mix.DUELING
        # A statistic may well be used on the very values that it describes.
        elif wide and not any(bare(each.other) is bare(operand) for each in meetings):
            is_divided = any(each.op is Op.DIVIDE for each in meetings[: meetings.index(wide[0])])
            if not is_bent:
                mix = Mix.WEIGHTED if self._is_weighted_late(node, operand, wide[0]) else None
            elif node.function == "sum" and not is_divided and self._is_log_probability(operand, wide[0]):
                mix = Mix.LOG_PROBABILITY
            elif self._is_next_value(operand, wide):
                mix = Mix.NEXT_VALUE
        return mix and Mixed(mix, node, operand.shape, wide[0].head)

    def _is_dueling(self, operand: Node, wide: list[_Meeting]) -> bool:
        if wide[0].op not in SUMS or wide[0].sign > 0 or not self._has_classes(operand):
            return False
        addends = upstream([each.other for each in wide if each.op in SUMS], lambda e: e.head.op in SUMS)
        return any(self._is_state_value(addend, operand) for addend in addends)

    def _is_weighted_late(self, total: Node, operand: Node, first: _Meeting) -> bool:
        live = self._flow.live
        if total.op is not Op.SUM or not total.is_single or first.op is not Op.MULTIPLY:
            return False
        is_batch = operand in self._rows or axes.batch_size(operand) is not None
        is_covariance = any(use.head.op is Op.MULTIPLY for use in operand.uses)
        return total in live and first.other not in live and is_batch and not is_covariance

    def _is_log_probability(self, operand: Node, first: _Meeting) -> bool:
        if first.op not in SUMS or operand not in self._rows:
            return False
        parts = upstream([operand], lambda edge: edge.head.op in _TERMS and edge.tail in self._rows)
        return any(part.op in _LOGARITHMS for part in parts)

    def _is_next_value(self, operand: Node, wide: list[_Meeting]) -> bool:
        """It is added to data, and the sum is compared with a prediction."""
        added = next((at for at, each in enumerate(wide) if each.op in SUMS), None)
        if added is None or wide[added].sign < 0 or not self._has_classes(operand):
            return False
        predictions = (each.other for each in wide[added + 1 :] if each.other in self._flow.live)
        return wide[added].other not in self._rows and any(each in self._rows for each in predictions)

    def _is_state_value(self, node: Node, advantages: Node) -> bool:
        shape, wide = node.shape or (), advantages.shape or ()
        is_column = len(shape) == len(wide) and shape[1] == 1 != wide[1]
        return is_column and node in self._rows and bare(node).op not in (Op.SUM, Op.MAX)

    def _onward(self, start: Node) -> tuple[list[_Meeting], bool]:
        """What a value meets as it is added and scaled, and whether something that is not linear follows."""
        signs, meetings, is_bent = {start: 1}, [], False
        pending = [start]
        for node in pending:
            for use in node.uses if len(pending) < _FARTHEST else ():
                head = use.head
                if head not in self._flow.ancestors or head in signs or head.op in (Op.SUM, Op.STACK):
                    continue
                is_negated = head.op is Op.NEGATE or (head.op is Op.SUBTRACT and use.slot == 1)
                sign = -signs[node] if is_negated else signs[node]
                is_linear = head.op in _LINEAR and not (head.op is Op.DIVIDE and use.slot)
                if (is_linear and head.op not in SAME_NUMBERS) or head.op is Op.ERROR:
                    meetings += [_Meeting(head, other, sign) for other in others(use) if other not in signs]
                if is_linear and tails(head).count(node) == 1:
                    signs[head] = sign
                    pending.append(head)
                else:
                    is_bent = True
        return meetings, is_bent


def _is_reduction(node: Node) -> bool:
    is_named = node.op is Op.SUM and (node.function != "" or node.on_host)
    return is_named or node.op is Op.MAX or node.function == "logsumexp"


def _reduced_across(node: Node) -> Node | None:
    """The operand of a reduction that takes in the examples."""
    operand = node.inputs[0].tail
    if not node.on_host or (operand.shape is not None and node.shape != operand.shape):
        return operand if axes.drops_rows(node) else None
    # NumPy's work is not recorded, so its source has to show the axis, and that all of a result was used.
    array, operand = array_syntax.reduced_whole(node.place), bare(operand, {Op.CHOICE})
    return operand if array and array_syntax.is_whole_result(array) and operand.shape else None


def _is_per_example(meeting: _Meeting, batch: int | None) -> bool:
    shape = meeting.other.shape
    if shape is None:  # data that is not in view, beside a batch that is
        return batch is not None and meeting.op in SUMS and not meeting.other.is_literal
    return bool(shape) and shape[0] != 1 and axes.may_be_equal(shape[0], batch)
