"""The tensors of one step, kept until its gradient shows whether they are worth a look."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tapewright.graph import Array
from tapewright.record.values import Value

TAG = "_tapewright"
"""The attribute under which a tensor, tape or graph holds our record of it."""


class Kept:
    """What went into and came out of each operation on one tape. The tape itself keeps most of it anyway."""

    def __init__(self) -> None:
        self.tensors: list[Sequence[Any]] = []


class Readings:
    def __init__(self, kept: Kept, read: Callable[[Any], Array | None]) -> None:
        self._values = {getattr(each, TAG, None): read(each) for group in kept.tensors for each in group}

    def value(self, value: Value) -> Array | None:
        return self._values.get(value)
