"""Operations that run across the examples of a batch, where each example was meant to have its own.

Most that do so are right, as a baseline or a normalisation is. So only the forms in `Mix` are looked for.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tapewright.analysis import axes, norms, softmaxes
from tapewright.analysis.axes import SOFTMAXES, SUMS, bare
from tapewright.analysis.flow import Flow
from tapewright.analysis.reductions import (
    PASSES_ON,
    Meeting,
    is_per_example,
    is_reduction,
    onward,
    reduced_across,
)
from tapewright.graph import Node, Op, Shape, upstream
from tapewright.graph.nodes import Nodes
from tapewright.source.places import callee_name

_LOGARITHMS = {Op.LOG, Op.LOG_SOFTMAX, Op.CROSS_ENTROPY}
_TERMS = PASSES_ON | {Op.INDEX}
_ACROSS_AXES = SOFTMAXES | {Op.SUM, Op.MAX, Op.LOG, Op.OTHER}
_FULL_WEIGHT = 0.5
_MOST_SUSPECTS = 512


class Mix(Enum):
    SOFTMAX = auto()
    CLASSES = auto()
    """A cross-entropy is given one score for each example, and reads them as the classes of one."""
    DENOMINATOR = auto()
    """Of a softmax that is written out."""
    LENGTH = auto()
    """By which vectors are divided."""
    CROSSED = auto()
    """Each example's own total has lost its axis, and meets the columns of a square batch."""
    DUELING = auto()
    NEXT_VALUE = auto()
    """Of a bootstrapped target."""
    LOG_PROBABILITY = auto()
    PREDICTION = auto()
    """The outputs that a one-hot picks, added up over the batch and compared with each target."""
    TERM = auto()
    """A total that is added, at full weight, to each example's own loss."""
    WEIGHTED = auto()
    """A loss that is one number already, and is then weighted example by example."""


class Mixed(NamedTuple):
    mix: Mix
    node: Node
    shape: Shape
    """Of its operand."""
    meets: Node | None = None
    """Where its result is combined with each example again."""


class Mixing:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow

    def found(self) -> Iterator[Mixed]:
        """Each place is judged once, however often a loop ran it."""
        nodes = [node for node in self._flow.ancestors if node.op in _ACROSS_AXES and node.inputs]
        suspects = {
            (n.place, n.op, n.inputs[0].tail.shape): n for n in nodes if n.op in SOFTMAXES or is_reduction(n)
        }
        for node in islice(suspects.values(), _MOST_SUSPECTS):
            if mixed := self._softmax(node) if node.op in SOFTMAXES else self._reduction(node):
                yield mixed
        for node in self._flow.ancestors:
            if node.function == "cross_entropy" and self._takes_examples_for_classes(node):
                yield Mixed(Mix.CLASSES, node, node.inputs[0].tail.shape)

    def _takes_examples_for_classes(self, loss: Node) -> bool:
        """One score for each example, against labels of 0 and 1. A ranking's labels would sum to 1."""
        scores, labels = loss.inputs[0].tail, self._flow.call.value(loss.inputs[-1].tail)
        if labels is None or len(scores.shape or ()) != 1 or labels.shape != scores.shape:
            return False
        return scores in self._rows and bool(((labels == 0) | (labels == 1)).all() and labels.sum() > 1)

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
        if (operand := reduced_across(node)) is None:
            return self._crossed(node)
        if axes.has_classes(operand) and (meets := softmaxes.normalised_by(node, operand, self._rows)):
            is_meant = softmaxes.is_meant(operand, meets, self._flow.ancestors, self._rows)
            is_fault = operand in self._rows and operand in self._flow.live and not is_meant
            return Mixed(Mix.DENOMINATOR, node, operand.shape, meets) if is_fault else None
        vectors = norms.measured(node, operand)
        if vectors and (meets := norms.scaled_by(node, vectors)):
            is_fault = self._has_classes(vectors) and norms.is_compared_by_row(meets, self._flow.ancestors)
            return Mixed(Mix.LENGTH, node, operand.shape, meets) if is_fault else None
        return self._combined(node, operand) if node.function != "norm" else None

    def _crossed(self, total: Node) -> Mixed | None:
        """With any other size of batch, the shapes would not broadcast."""
        operand, size = total.inputs[0].tail, axes.batch_size(total)
        is_square = size not in (None, 1) and (operand.shape, total.shape) == ((size, size), (size,))
        if total.axes != (1,) or not is_square or operand not in self._rows:
            return None
        for use in total.uses:
            is_taken_off = use.head.op in (Op.SUBTRACT, Op.DIVIDE) and use.slot == 1
            if is_taken_off and use.head.shape == operand.shape and use.head.inputs[0].tail in self._rows:
                return Mixed(Mix.CROSSED, total, operand.shape, use.head)
        return None

    def _combined(self, node: Node, operand: Node) -> Mixed | None:
        meetings, is_bent = onward(node, self._flow.ancestors)
        wide = [each for each in meetings if is_per_example(each, axes.batch_size(operand))]
        mix = None
        is_logsumexp = "logsumexp" in (
            callee_name(node.place.node) or node.function
        )  # it takes off a maximum
        if wide and not is_logsumexp and self._is_dueling(operand, wide):
            mix = Mix.DUELING
        # A statistic may well be used on the very values that it describes.
        elif wide and not any(bare(each.other) is bare(operand) for each in meetings):
            scales = meetings[: meetings.index(wide[0])]
            is_total = node.function == "sum" and all(each.op is not Op.DIVIDE for each in scales)
            if not is_bent and wide[0].op in SUMS:
                mix = Mix.TERM if is_total and self._is_outsize_term(operand, scales, wide[0]) else None
            elif not is_bent:
                mix = Mix.WEIGHTED if self._is_weighted_late(node, operand, wide[0]) else None
            elif is_total and self._is_log_probability(operand, wide[0]):
                mix = Mix.LOG_PROBABILITY
            elif is_total and self._is_picked_prediction(operand, wide[0]):
                mix = Mix.PREDICTION
            elif self._is_next_value(operand, wide):
                mix = Mix.NEXT_VALUE
        return mix and Mixed(mix, node, operand.shape, wide[0].head)

    def _is_dueling(self, operand: Node, wide: list[Meeting]) -> bool:
        if wide[0].op not in SUMS or wide[0].sign > 0 or not self._has_classes(operand):
            return False
        # A value inside the operand is a baseline, in advantages that are being normalised.
        added = [each.other for each in wide if each.op in SUMS]
        addends = upstream(added, lambda edge: edge.head.op in SUMS and edge.head is not bare(operand))
        return any(self._is_state_value(addend, operand) for addend in addends)

    def _is_weighted_late(self, total: Node, operand: Node, first: Meeting) -> bool:
        live = self._flow.live
        if total.op is not Op.SUM or not total.is_single or first.op is not Op.MULTIPLY:
            return False
        is_batch = operand in self._rows or axes.batch_size(operand) is not None
        is_covariance = any(use.head.op is Op.MULTIPLY for use in operand.uses)
        return total in live and first.other not in live and is_batch and not is_covariance

    def _is_outsize_term(self, operand: Node, scales: list[Meeting], first: Meeting) -> bool:
        """A small or unknown coefficient may well allow for the size of the batch."""
        weight = math.prod(abs(each.other.number or 0) for each in scales if each.op is Op.MULTIPLY)
        is_loss = first.other in self._flow.live and len(first.other.shape or ()) == 1
        return (
            weight >= _FULL_WEIGHT and is_loss and operand in self._flow.live and self._has_classes(operand)
        )

    def _is_log_probability(self, operand: Node, first: Meeting) -> bool:
        if first.op not in SUMS or operand not in self._rows:
            return False
        parts = upstream([operand], lambda edge: edge.head.op in _TERMS and edge.tail in self._rows)
        is_gaussian = axes.has_classes(operand) and any(part.op is Op.SQUARE for part in parts)
        return is_gaussian or any(part.op in _LOGARITHMS for part in parts)

    def _is_picked_prediction(self, operand: Node, first: Meeting) -> bool:
        live = self._flow.live
        is_picked = operand.op is Op.MULTIPLY and sum(edge.tail in live for edge in operand.inputs) == 1
        is_compared = first.op in (Op.SUBTRACT, Op.ERROR) and first.other not in live
        return is_picked and is_compared and self._has_classes(operand)

    def _is_next_value(self, operand: Node, wide: list[Meeting]) -> bool:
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
