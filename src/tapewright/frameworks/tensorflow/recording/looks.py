"""Decide which runs of a compiled step get a checkpoint, and which of those a replay."""

from __future__ import annotations

import math
import time

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.journal import Journal
from tapewright.frameworks.tensorflow.recording.readings import Run
from tapewright.record.listener import RUNS_EXAMINED, Listener
from tapewright.record.schedule import QUIET_RUNS, ZERO_RUNS_AFTER_FLOWING
from tapewright.record.values import Body

_LOOK_AGAIN_AFTER = 8
"""Times as many runs."""
# Between two checkpoints. They bound the arguments that are kept, and the work of a search.
_MOST_RUNS, _MOST_SECONDS, _MOST_NUMBERS = 512, 1.0, 16_000_000


class Looks:
    """For one graph, and one set of listeners."""

    def __init__(self, journal: Journal, listeners: list[Listener]) -> None:
        self.listeners, self._journal = listeners, journal
        self._runs = self._odd_runs = self._skipped = 0
        self._next_search = RUNS_EXAMINED * _LOOK_AGAIN_AFTER
        self._clock = time.perf_counter()

    def after_checkpoint(self, run: Run, body: Body) -> bool:
        """Replay this run if it is worth it. Returns whether its events have something new to show."""
        self._runs += 1
        is_due = self._runs >= self._next_search
        if is_due:
            self._next_search *= _LOOK_AGAIN_AFTER
        is_early = self._runs <= RUNS_EXAMINED
        if not (is_early or is_due or self._journal.has_stalled or self._is_on_a_trail(body)):
            return False
        is_odd = self._journal.look(run, is_due=None if is_early else is_due)
        self._odd_runs = self._odd_runs + 1 if is_odd else 0
        return True

    def runs_to_skip(self, run: Run, body: Body) -> int:
        """Until the next checkpoint. To be asked once after each."""
        now = time.perf_counter()
        seconds = (now - self._clock) / (self._skipped + 1)
        size = sum(math.prod(internals.eager_shape(tensor) or ()) for tensor in run[1])
        limits = self._runs // 2, _MOST_RUNS, _MOST_SECONDS / (seconds + 1e-9), _MOST_NUMBERS / (size + 1)
        is_each = self._runs < RUNS_EXAMINED or self._is_on_a_trail(body)
        self._skipped = 0 if is_each else int(min(*limits, self._next_search - self._runs - 1))
        self._runs, self._clock = self._runs + self._skipped, now
        return self._skipped

    def _is_on_a_trail(self, body: Body) -> bool:
        """Gradients that are zero or tiny count only when they stay so."""
        is_all_zero = any(getattr(event, "all_zero", None) for event in body.events)
        return 0 < self._odd_runs < (ZERO_RUNS_AFTER_FLOWING if is_all_zero else QUIET_RUNS)
