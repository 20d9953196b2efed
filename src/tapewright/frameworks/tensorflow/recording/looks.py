"""Decide which runs of a compiled step get a checkpoint, and which of those a replay."""

from __future__ import annotations

import math
import time

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.journal import Journal
from tapewright.frameworks.tensorflow.recording.readings import Run
from tapewright.record.dispatcher import Dispatcher
from tapewright.record.listener import RUNS_EXAMINED
from tapewright.record.schedule import QUIET_RUNS, ZERO_RUNS_AFTER_FLOWING
from tapewright.record.shares import steps_between_samples
from tapewright.record.values import Body

_SEARCHES = (32, *(2_048 * 8**power for power in range(20)))
"""The runs after the first few. One costs as much as twenty runs of a small step, and the end has one too."""
# Between two checkpoints. They bound the arguments that are kept, and the work of a search.
_MOST_RUNS, _MOST_SECONDS, _MOST_NUMBERS = 512, 1.0, 16_000_000


class Looks:
    """For one graph, and one set of listeners."""

    def __init__(self, journal: Journal, dispatcher: Dispatcher) -> None:
        self.listeners, self._journal = dispatcher.listeners, journal
        self._is_measured = bool(dispatcher.collectors)
        self._has_checkpoint = False
        self._runs = self._odd_runs = self._skipped = 0
        self._next_search = _SEARCHES[0]
        self._clock = time.perf_counter()

    def checkpoint(self, coming: Run) -> None:
        self._journal.checkpoint([coming])
        self._has_checkpoint = True

    def after_run(self, run: Run, body: Body) -> tuple[bool, int | None]:
        """Whether the events have new numbers. After a checkpoint, also the runs to skip until the next."""
        self._journal.runs.append(run)
        if not self._has_checkpoint:
            return False, None
        self._has_checkpoint = False
        return self._look(run, body), self._runs_to_skip(run, body)

    def _look(self, run: Run, body: Body) -> bool:
        self._runs += 1
        is_due = self._runs >= self._next_search
        if is_due:
            self._next_search = next(run for run in _SEARCHES if run > self._runs)
        is_early = self._runs <= RUNS_EXAMINED
        is_wanted = self._is_measured or self._journal.has_stalled or self._is_on_a_trail(body)
        if not (is_wanted or is_due or self._runs in (1, RUNS_EXAMINED)):
            self._journal.pass_over(run, is_due=None if is_early else False)
            return False
        is_odd = self._journal.look(run, is_due=None if is_early else is_due)
        self._odd_runs = self._odd_runs + 1 if is_odd else 0
        return True

    def _runs_to_skip(self, run: Run, body: Body) -> int:
        now = time.perf_counter()
        seconds = (now - self._clock) / (self._skipped + 1)
        size = sum(math.prod(internals.eager_shape(tensor) or ()) for tensor in (*run[1], *run[2]))
        usual = steps_between_samples(self._runs) if self._is_measured else self._runs - 1
        limits = usual, _MOST_RUNS, _MOST_SECONDS / (seconds + 1e-9), _MOST_NUMBERS / (size + 1)
        is_each = self._runs < RUNS_EXAMINED or self._is_on_a_trail(body)
        self._skipped = 0 if is_each else int(min(*limits, self._next_search - self._runs - 1))
        self._runs, self._clock = self._runs + self._skipped, now
        return self._skipped

    def _is_on_a_trail(self, body: Body) -> bool:
        """Gradients that are zero or tiny count only when they stay so."""
        is_all_zero = any(getattr(event, "all_zero", None) for event in body.events)
        return 0 < self._odd_runs < (ZERO_RUNS_AFTER_FLOWING if is_all_zero else QUIET_RUNS)
