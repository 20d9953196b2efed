"""How far a program is followed, in steps and in memory."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

MAX_STEPS = 100_000
_VALUES_IN_A_STEP = 4


class TooLongError(Exception):
    """Following the program any further would take too long, or too much memory."""


class _Room:
    """How many more values may be made. One step can make any number, and with no machine at hand."""

    left = math.inf


room = _Room()


class Budgeted:
    steps_left = MAX_STEPS

    def spend(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooLongError

    @contextmanager
    def limited_memory(self) -> Iterator[None]:
        """Ties the values that may be made to the steps that are left, so that neither outruns the other."""
        room.left = self.steps_left * _VALUES_IN_A_STEP
        try:
            yield
        finally:
            self.steps_left = min(self.steps_left, int(room.left) // _VALUES_IN_A_STEP)
            room.left = math.inf
