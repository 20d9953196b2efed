"""Measure what trains what, when a session asks: one more backward pass for each term of the loss.

In a graph, those passes lead to no output. So TensorFlow drops them, and only a replay runs them.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.findings.shares import WHOLE_LOSS, Layer, Term
from tapewright.frameworks.tensorflow.recording import internals, networks, numbers
from tapewright.frameworks.tensorflow.recording.readings import TAG, Resolve, Taken, as_it_is
from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.record.events import GradientEvent
from tapewright.record.positions import Stack
from tapewright.record.shares import by_layer, steps_between_samples
from tapewright.record.witnesses import Witness

_RUNS_USERS_CODE = {"custom", "EagerPyFunc"}
"""Their backward functions may have effects, so they are not run twice."""


@dataclass
class _Before:
    """The weights as one sampled step found them."""

    event: GradientEvent
    step: int
    variables: list[tuple[Layer, Any, Any]]
    """Each with its handle and its value."""


class Sampler(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._steps: Counter[Stack] = Counter()
        self._next: Counter[Stack] = Counter()
        self._before: dict[Stack, _Before] = {}

    def taken(self, taken: Taken, sources: list[Any], tape: Any) -> None:
        """`tape` is the one that can still be differentiated, if any."""
        event, collectors = taken.event, self._recorder.dispatcher.collectors
        if not collectors or taken.is_nested or not sources or len(sources) != len(taken.variables):
            return
        if not all(source.is_variable for source in event.sources):
            return
        if is_eager := internals.is_eager():
            self.settle(event.stack)
            step = self._steps[event.stack] = self._steps[event.stack] + 1
            if step < self._next[event.stack]:
                return
            self._next[event.stack] = step + 1 + steps_between_samples(step)
        taken.layers = networks.layers_of(sources, self._recorder.dispatcher.stacks)
        nodes = event.recording.nodes if event.recording else ()
        if tape and event.target.shape == () and not any(node.op in _RUNS_USERS_CODE for node in nodes):
            tensors = {getattr(each, TAG, None): each for group in taken.forward.tensors for each in group}
            for term, values in collectors[0].terms(event).items():
                if all(value in tensors for value in values):
                    taken.shares[term] = _gradients_through([tensors[v] for v in values], taken, tape)
        if is_eager:
            self.sample(taken, step, as_it_is, list(map(internals.read_variable, taken.variables)))

    def sample(self, taken: Taken, step: int, resolve: Resolve, weights: list[Any]) -> None:
        every: dict[Term, list[Any]] = {**taken.shares, WHOLE_LOSS: taken.gradients}
        for term, gradients in every.items() if taken.layers else ():
            norms = by_layer(
                zip(taken.layers, (numbers.norm(resolve(each)) for each in gradients), strict=True)
            )
            for collector in self._recorder.dispatcher.collectors:
                collector.note_gradient(taken.event, step, term, norms)
        variables = zip(taken.layers, taken.variables, weights, strict=False)
        self._before[taken.event.stack] = _Before(
            taken.event, step, [v for v in variables if v[2] is not None]
        )

    def settle(self, stack: Stack, *, is_surely_over: bool = True) -> None:
        """See how far the weights have moved since the last sample."""
        if before := self._before.pop(stack, None):
            moves = by_layer((layer, _distance(old, handle)) for layer, handle, old in before.variables)
            sizes = by_layer((layer, numbers.norm(old)) for layer, _, old in before.variables)
            for collector in (
                self._recorder.dispatcher.collectors if is_surely_over or any(moves.values()) else ()
            ):
                for layer, move in moves.items():
                    collector.note_move(before.event, before.step, layer, move, sizes[layer])

    def finish(self) -> None:
        for stack in list(self._before):
            self.settle(stack, is_surely_over=False)
        self._steps.clear()
        self._next.clear()


def _gradients_through(terms: list[Any], taken: Taken, tape: Any) -> list[Any]:
    with internals.untaped():
        weights = internals.differentiate(tape, taken.targets, terms)
        pairs = [(term, weight) for term, weight in zip(terms, weights, strict=True) if weight is not None]
        if not pairs:
            return [None] * len(taken.variables)
        starts, slopes = map(list, zip(*pairs, strict=True))
        found = internals.differentiate(
            tape, starts, taken.variables, list(map(tf.convert_to_tensor, slopes))
        )
    return list(map(numbers.dense_part, found))


def _distance(old: Any, handle: Any) -> float:
    with np.errstate(all="ignore"):
        change = np.asarray(internals.read(internals.read_variable(handle)) - internals.read(old))
        return float(np.linalg.norm(np.abs(change).astype(np.float64)))
