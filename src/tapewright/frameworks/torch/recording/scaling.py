"""A `GradScaler` overflows on purpose, and skips those steps. It is a fault only when no scale helps."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch

from tapewright.frameworks.torch.recording.recorder import Recorder

_MOST_SKIPS = 24
"""In a row. From its usual start, the scale is then far below 1."""


class Scaling:
    def __init__(self, recorder: Recorder, on_stuck: Callable[[Any], None]) -> None:
        """`on_stuck` is given an optimizer whose every step is skipped."""
        self._recorder, self._on_stuck = recorder, on_stuck
        self.is_used = False
        self.updates = 0
        """How many gradient calls have been found finite."""
        self._skips: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def install(self) -> None:
        self._recorder.wrap(torch.amp.GradScaler, "step", self._step)

    def _step(
        self, original: Callable[..., Any], scaler: Any, optimizer: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self.is_used |= scaler.is_enabled()
        before = self.updates
        result = original(scaler, optimizer, *args, **kwargs)
        self._recorder.quietly(self._count, scaler, optimizer, self.updates == before)
        return result

    def _count(self, scaler: Any, optimizer: Any, is_skipped: bool) -> None:
        skips = self._skips[optimizer] = self._skips.get(optimizer, 0) + 1 if is_skipped else 0
        if skips == _MOST_SKIPS and scaler.get_scale() < 1:
            self._on_stuck(optimizer)
