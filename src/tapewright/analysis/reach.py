"""Targets that lie where the output that is trained on them cannot go."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.analysis.logits import known_intakes
from tapewright.analysis.ranges import Range, Ranges, carried, number_of, origin
from tapewright.analysis.regressions import counted_elements, regressions
from tapewright.analysis.returns import parts_of, rewards_of
from tapewright.graph import Array, Node, Op, carries_gradient, downstream, upstream
from tapewright.graph.facts.logits import Intake

_TOLERANCE = 0.08
"""Of the range's width, for the root mean square of the distance to it. Noise on labels stays below this."""
_SMALL_BATCH = 16
_EARLY_STEPS = 16
"""Until then a bootstrapped target may be out of range only because the estimate in it is still poor."""
_MOST_AT_A_PLACE = 64


class Outside(NamedTuple):
    """The targets of one run."""

    low: float
    high: float
    number: int
    """Of those that are out of range."""
    total: int


class Unreached(NamedTuple):
    bounds: Range
    error: Node
    outside: Outside | None
    """None where the source alone shows it."""


def unreached(flow: Flow) -> Iterator[Unreached]:
    """One for each activation."""
    call = flow.call
    ranges, tries = Ranges(call, flow.live.keys() | flow.live_for_others), Counter[object]()
    for difference, sides in regressions(flow):
        for prediction, target in (sides, sides[::-1]):
            for head, columns in _heads(prediction) if prediction in flow.live else ():
                if bounds := ranges.of(head):
                    place = bounds.activation.place.location, bounds.activation.layer
                    tries[place] += 1
                    is_due = tries[place] <= _MOST_AT_A_PLACE
                    if is_due and (found := _judge(flow, bounds, difference, target, columns)):
                        tries[place] = _MOST_AT_A_PLACE
                        yield found


def _heads(prediction: Node) -> list[tuple[Node, slice]]:
    """Outputs that are put side by side may each have a range of their own."""
    joined = origin(prediction)
    heads = carried(joined) if joined.op is Op.STACK and joined.shape == prediction.shape else []
    shape = prediction.shape or ()
    widths = [head.shape[-1] or 0 for head in heads if head.shape and head.shape[:-1] == shape[:-1]]
    if len(shape) < 2 or len(widths) < max(len(heads), 2) or sum(widths) != shape[-1]:
        return [(prediction, slice(None))]
    return [
        (head, slice(end - width, end))
        for head, width, end in zip(heads, widths, accumulate(widths), strict=True)
    ]


def labels_outside(flow: Flow) -> Iterator[tuple[Intake, Outside]]:
    """A binary cross-entropy compares a probability with its labels."""
    for intake in known_intakes(flow):
        if intake.labels and intake.result in flow.gets_gradient and intake.given in flow.live:
            labels = flow.call.value(intake.labels)
            if labels is None or not _outside(labels, 0, 1):
                continue
            counted = counted_elements(flow, intake.result, abs(labels) < math.inf)
            if counted is not None and (outside := _outside(labels[counted], 0, 1)):
                yield intake, outside


def _judge(flow: Flow, bounds: Range, error: Node, target: Node, columns: slice) -> Unreached | None:
    call = flow.call
    if not call.observed:
        number = number_of(target)
        if number is not None and _distance(number, bounds) > 4 * _TOLERANCE * min(
            bounds.high - bounds.low, 1
        ):
            return Unreached(bounds, error, Outside(number, number, 1, 1))
        # Shares that sum to 1 cannot each be a discounted sum of rewards.
        is_softmax = bounds.function == "softmax" and bounds.is_probability
        return Unreached(bounds, error, None) if is_softmax and _is_bootstrapped(flow, target) else None
    targets = call.value(target)
    if targets is None or not _outside(_within(targets, columns), bounds.low, bounds.high):
        return None
    is_estimate = target in flow.roles.predicted
    if is_estimate and not _may_be_bootstrapped(flow, target, error):
        return None  # an action drawn around the output, or another output that may yet come within reach
    if (errors := call.value(error)) is not None and errors.size != targets.size:
        targets = targets + 0 * (errors == 0)
    counted = counted_elements(flow, error, abs(targets) < math.inf)
    if counted is None:
        return None
    outside = _outside(_within(targets, columns)[_within(counted, columns)], bounds.low, bounds.high)
    if outside and is_estimate and call.observed.step < _EARLY_STEPS and bounds.function != "softmax":
        farthest = max(_distance(outside.low, bounds), _distance(outside.high, bounds))
        outside = outside if farthest > bounds.high - bounds.low else None
    return outside and Unreached(bounds, error, outside)


def _within(array: Array, columns: slice) -> Array:
    return array[..., columns] if array.ndim and array.shape[-1] > 1 else array


def _may_be_bootstrapped(flow: Flow, target: Node, error: Node) -> bool:
    """What was done to an array on the host may not show. But the error of an action is weighted."""
    predicted = flow.roles.predicted
    was_on_host = any(node.on_host for node in upstream([target], lambda edge: edge.tail in predicted))
    products = (node for node in downstream([error], carries_gradient) if node.op is Op.MULTIPLY)
    factors = (edge.tail for node in products for edge in node.inputs if edge.tail not in flow.live)
    return _is_bootstrapped(flow, target) or (was_on_host and all(factor.is_single for factor in factors))


def _is_bootstrapped(flow: Flow, target: Node) -> bool:
    """Whether it is an estimate, discounted and added to data. An output with noise on it is not."""
    parts = parts_of(target, flow.roles.predicted)
    return any(rewards_of(flow, part, parts) for part in parts if part.value in flow.roles.predicted)


def _distance(number: float, bounds: Range) -> float:
    return max(bounds.low - number, number - bounds.high, 0)


def _outside(targets: Array, low: float, high: float) -> Outside | None:
    """None unless they are further out than noise would take them."""
    targets = targets[abs(targets) < math.inf].astype(float)
    if not targets.size:
        return None
    excess = targets - targets.clip(low, high)
    width = high - low
    if width == math.inf:  # only the targets give a scale, and a few of them give a poor one
        width = 2 * _root_mean_square(targets - (low if low > -math.inf else high))
        width = max(width, 1) if targets.size < _SMALL_BATCH else width
    if _root_mean_square(excess) <= _TOLERANCE * width * (1 + 3 / math.sqrt(targets.size)):
        return None
    return Outside(float(targets.min()), float(targets.max()), int((excess != 0).sum()), targets.size)


def _root_mean_square(values: Array) -> float:
    return math.sqrt((values * values).mean())
