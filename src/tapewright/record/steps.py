"""Ways to follow and to stop a program, step by step."""

from __future__ import annotations

import _thread
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from tapewright.record.positions import Stack


class StopProgram(SystemExit):
    """Raised inside the user's program to end it."""


class Observer(Protocol):
    """Sees the framework's own objects, eager or symbolic, in the user's thread and with recording paused."""

    def gradient(self, target: Any, sources: list[Any], gradients: list[Any]) -> None: ...

    def update(self, variables: list[Any]) -> None: ...


class StepLimit:
    """A GAN takes two gradients in one step, so steps are counted for each gradient call separately."""

    def __init__(self, steps: int, stop: Callable[[], None] | None = None) -> None:
        """`stop` is called in place of each step beyond the limit, and does not return."""
        self.is_reached = False
        self._steps, self._stop = steps, stop
        self._counts: Counter[Stack] = Counter()

    @property
    def steps_begun(self) -> int:
        return min(self._steps, max(self._counts.values(), default=0))

    def before_step(self, stack: Stack) -> None:
        self._counts[stack] += 1
        if self._counts[stack] > self._steps or self.is_reached:
            is_first, self.is_reached = not self.is_reached, True
            if self._stop:
                self._stop()
            if threading.current_thread() is threading.main_thread():
                raise StopProgram(0)
            if is_first:
                _thread.interrupt_main()
            raise SystemExit  # a subclass would end the thread with a traceback
