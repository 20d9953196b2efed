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
    def __init__(self, recorder: Recorder, on_skip: Callable[[Any, bool], None]) -> None:
        """`on_skip` is given the optimizer, and whether it has just turned out to be stuck."""
        self._recorder, self._on_skip = recorder, on_skip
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
        if skips and scaler.is_enabled():
            self._on_skip(optimizer, skips == _MOST_SKIPS and scaler.get_scale() < 1)
