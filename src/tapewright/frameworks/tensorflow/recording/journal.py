"""Watch compiled steps from outside: note their arguments, and now and then what their variables hold.

That costs a run next to nothing, and is enough to replay any step since the last checkpoint.
"""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tapewright.frameworks.tensorflow.recording import internals, numbers
from tapewright.frameworks.tensorflow.recording.readings import MOST_NUMBERS_KEPT, TAG, Readings, Run, Taken
from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.frameworks.tensorflow.recording.replay import OPERATIONS_FOR_A_LOOK, Replay, TooLongError
from tapewright.frameworks.tensorflow.recording.shares import Sampler
from tapewright.record.events import GradientEvent
from tapewright.record.positions import Stack
from tapewright.record.schedule import QUIET_RUNS, is_odd
from tapewright.record.values import Body
from tapewright.record.witnesses import Witness

_OPERATIONS_FOR_A_SEARCH = 500_000
_MOST_SEARCHES = 3


class _Checkpoint(NamedTuple):
    handles: dict[int, Any]
    contents: dict[int, Any]
    """Empty where the variables are too large to keep twice."""
    norms: dict[int, float]


class Journal(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self.runs: list[Run] = []
        """Since the checkpoint. Always this very list."""
        self.has_stalled = False
        """At the checkpoint, a trainable variable was first seen to stand still."""
        self._recorder, self._process = recorder, os.getpid()
        self._checkpoint = _Checkpoint({}, {}, {})
        self._earlier: list[Run] = []
        self._steps: Counter[Stack | None] = Counter()
        self._still: set[int] = set()
        self._searches = 0

    def checkpoint(self, coming: Sequence[Run] = ()) -> None:
        """Look for harm since the last one, and start afresh."""
        runs, before = self.runs.copy(), self._checkpoint
        del self.runs[: len(runs)]
        now = self._checkpoint = _take_checkpoint([*runs, *coming])
        compared = [key for key in now.norms if key in before.norms]
        spoilt = [key for key in compared if math.isfinite(before.norms[key]) > math.isfinite(now.norms[key])]
        if spoilt and runs and self._searches < _MOST_SEARCHES:
            self._searches += 1
            self._find_harm(runs, before, [now.handles[key] for key in spoilt])
        same = {
            key for key in compared if before.norms[key] == now.norms[key] and _is_weight(now.handles[key])
        }
        self.has_stalled, self._still = bool(same - self._still), same | (self._still & now.norms.keys())
        for function, count in Counter(run[0] for run in runs).items():
            self._steps[_place_of(function)] += count
        self._earlier = (self._earlier + runs[-QUIET_RUNS:])[-QUIET_RUNS:]

    def pass_over(self, run: Run, *, is_due: bool | None) -> None:
        """Its events stand for this run from now on, with no numbers."""
        for event in _gradient_events(run[0]):
            event.forget_numbers()
            event.step, event.is_due = self._steps[_place_of(run[0])] + 1, is_due

    def look(self, run: Run, *, is_due: bool | None, has_run: bool = True) -> bool:
        """Replay a run from the checkpoint, and leave what it shows on its events. Returns if that is odd."""
        events = _gradient_events(run[0])
        self.pass_over(run, is_due=is_due)
        waiting = set(events)
        replay = Replay(self._checkpoint.contents, OPERATIONS_FOR_A_LOOK)
        for taken in self._replayed(replay, run):
            if taken.event in waiting:
                waiting.remove(taken.event)
                taken.watch(replay.resolve)
                self._read(taken, replay)
                if has_run and taken.layers:
                    self._sample(taken, replay)
            if not waiting:
                break
        return any(map(is_odd, events))

    def finish(self) -> None:
        if self._process == os.getpid():  # a fork has none of TensorFlow's threads
            self._recorder.muting(self._finish)

    def _finish(self) -> None:
        """The last weights, on the last arguments, show what has died since the last look."""
        self.checkpoint()
        earlier, self._earlier = self._earlier, []
        seen: set[Any] = set()
        settled: set[Any] = set()
        for run in reversed(earlier) if all(map(math.isfinite, self._checkpoint.norms.values())) else ():
            if run[0] not in settled and self._steps[_place_of(run[0])] > QUIET_RUNS:
                is_last = run[0] not in seen
                seen.add(run[0])
                if not self.look(run, is_due=is_last, has_run=False):
                    settled.add(run[0])
                for event in _gradient_events(run[0]):
                    event.step, event.is_finite = self._steps[_place_of(run[0])], True  # no such step ran
                self._show(run)
        self._checkpoint, self._searches = _Checkpoint({}, {}, {}), 0
        self._steps.clear()

    def _find_harm(self, runs: list[Run], start: _Checkpoint, spoilt: list[Any]) -> None:
        replay, steps = Replay(start.contents, _OPERATIONS_FOR_A_SEARCH), self._steps.copy()
        for run in runs:
            steps[_place_of(run[0])] += 1
            for taken in self._replayed(replay, run):
                event = taken.event
                event.forget_numbers()
                taken.watch(replay.resolve)
                if not event.is_finite:
                    event.step = steps[_place_of(run[0])]
                    self._read(taken, replay)
                    return self._show(run)
        weights = {getattr(handle, TAG, None) for handle in spoilt}
        for run in reversed(runs):
            for event in _gradient_events(run[0]):
                if any(source.node in weights for source in event.sources):
                    event.forget_numbers()
                    event.step, event.finite_at = steps[_place_of(run[0])], self._steps[_place_of(run[0])]
                    event.is_finite, event.readings = False, Readings({}, spoilt)
                    return self._show(run)
        return None

    def _replayed(self, replay: Replay, run: Run) -> Iterator[Taken]:
        function, arguments, captures = run
        with suppress(TooLongError):
            yield from replay.call(function.graph, [*arguments, *captures])

    def _read(self, taken: Taken, replay: Replay) -> None:
        taken.read(replay.resolve, self._recorder.not_finite).add(replay.pairs())

    def _sample(self, taken: Taken, replay: Replay) -> None:
        """A step may return its gradients and leave the update to its caller."""
        sampler = self._recorder.dispatcher.witness(Sampler)
        weights = [self._checkpoint.contents.get(id(handle)) for handle in taken.variables]
        sampler.sample(taken, taken.event.step or 1, replay.resolve, weights)
        sampler.settle(taken.event.stack, is_surely_over=False)

    def _show(self, run: Run) -> None:
        body: Body = getattr(run[0].graph, TAG)
        body.bind(tuple(self._recorder.node_of(tensor, self._recorder.here()) for tensor in run[1]))
        self._recorder.dispatcher.examine(body)


def _take_checkpoint(runs: Sequence[Run]) -> _Checkpoint:
    """TensorFlow copies a variable only when it is written while someone still holds what it read."""
    latest = {run[0]: run for run in runs}.values()
    handles = {id(each): each for run in latest for each in (*run[1], *run[2]) if internals.is_handle(each)}
    contents = {key: internals.read_variable(handle) for key, handle in handles.items()}
    contents = {key: tensor for key, tensor in contents.items() if tensor is not None}
    norms = {key: numbers.norm(tensor) or 0.0 for key, tensor in contents.items() if tensor.dtype.is_floating}
    is_small = sum(math.prod(tensor.shape) for tensor in contents.values()) <= MOST_NUMBERS_KEPT
    return _Checkpoint(handles, contents if is_small else {}, norms)


def _is_weight(handle: Any) -> bool:
    return getattr(getattr(handle, TAG, None), "trainable", False)


def _gradient_events(function: Any) -> list[GradientEvent]:
    return [event for event in getattr(function.graph, TAG).events if isinstance(event, GradientEvent)]


def _place_of(function: Any) -> Stack | None:
    """A step that is traced again, as for a last short batch, goes on counting."""
    return next((event.stack for event in _gradient_events(function)), None)
