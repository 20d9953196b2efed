"""Targets that lie where the output that is trained on them cannot go."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.analysis.ranges import Range, Ranges, number_of
from tapewright.analysis.regressions import counted_elements, regressions
from tapewright.analysis.returns import parts_of, rewards_of
from tapewright.graph import Array, Node, upstream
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
            if prediction not in flow.live or not (bounds := ranges.of(prediction)):
                continue
            place = bounds.activation.place.location, bounds.activation.layer
            tries[place] += 1
            if tries[place] <= _MOST_AT_A_PLACE and (found := _judge(flow, bounds, difference, target)):
                tries[place] = _MOST_AT_A_PLACE
                yield found


def labels_outside(flow: Flow) -> Iterator[tuple[Intake, Outside]]:
    """A binary cross-entropy compares a probability with its labels."""
    for intake in flow.call.facts_of(Intake):
        if intake.labels and intake.result in flow.gets_gradient and intake.given in flow.live:
            labels = flow.call.value(intake.labels)
            if labels is None or not _outside(labels, 0, 1):
                continue
            counted = counted_elements(flow, intake.result, abs(labels) < math.inf)
            if counted is not None and (outside := _outside(labels[counted], 0, 1)):
                yield intake, outside


def _judge(flow: Flow, bounds: Range, error: Node, target: Node) -> Unreached | None:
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
    if targets is None or not _outside(targets, bounds.low, bounds.high):
        return None
    predicted = flow.roles.predicted
    is_estimate = target in predicted
    # What was done to an output on the host is not seen well enough to tell.
    is_seen = not any(node.on_host for node in upstream([target], lambda edge: edge.tail in predicted))
    if is_estimate and is_seen and not _is_bootstrapped(flow, target):
        return None  # an action drawn around the output, or another output that may yet come within reach
    if (errors := call.value(error)) is not None and errors.size != targets.size:
        targets = targets + 0 * (errors == 0)
    counted = counted_elements(flow, error, abs(targets) < math.inf)
    if counted is None:
        return None
    outside = _outside(targets[counted], bounds.low, bounds.high)
    if outside and is_estimate and call.observed.step < _EARLY_STEPS and bounds.function != "softmax":
        farthest = max(_distance(outside.low, bounds), _distance(outside.high, bounds))
        outside = outside if farthest > bounds.high - bounds.low else None
    return outside and Unreached(bounds, error, outside)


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
