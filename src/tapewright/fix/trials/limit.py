"""A step limit that holds even if the script catches every exception."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from tapewright.record.positions import Stack
from tapewright.record.steps import StepLimit, StopProgram


class FirmLimit(StepLimit):
    def __init__(self, steps: int, leave: Callable[[], NoReturn]) -> None:
        """`leave` ends the trial on the spot. It is for a script that was stopped and takes another step."""
        super().__init__(steps)
        self._leave, self._has_raised = leave, False

    def before_step(self, stack: Stack) -> None:
        if self._has_raised:
            self._leave()
        try:
            super().before_step(stack)
        except StopProgram:
            self._has_raised = True
            raise
