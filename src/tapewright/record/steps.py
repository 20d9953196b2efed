"""Ways to follow and to stop a program, step by step."""

from __future__ import annotations

import _thread
import threading
from collections import Counter
from typing import Any, Protocol

from tapewright.record.positions import Stack


class StopProgram(SystemExit):
    """Raised inside the user's program to end it. As a SystemExit, it ends a thread without a traceback."""


class Observer(Protocol):
    """Sees the framework's own objects, eager or symbolic, in the user's thread and with recording paused."""

    def gradient(self, target: Any, sources: list[Any], gradients: list[Any]) -> None: ...

    def update(self, variables: list[Any]) -> None: ...


class StepLimit:
    """A GAN takes two gradients in one step, so steps are counted for each gradient call separately."""

    def __init__(self, steps: int) -> None:
        self.is_reached = False
        self._steps = steps
        self._counts: Counter[Stack] = Counter()

    @property
    def steps_begun(self) -> int:
        return min(self._steps, max(self._counts.values(), default=0))

    def before_step(self, stack: Stack) -> None:
        self._counts[stack] += 1
        if self._counts[stack] > self._steps or self.is_reached:
            if not self.is_reached and threading.current_thread() is not threading.main_thread():
                self.is_reached = True
                _thread.interrupt_main()
            self.is_reached = True
            raise StopProgram(0)
