"""Which value of the record each tensor is.

It is kept beside the tensors, since `torch.save` and `deepcopy` would take an attribute along.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

from tapewright.record.values import Value, Variable


@dataclass(eq=False, repr=False, slots=True)
class Leaf(Variable):
    """A parameter, or another tensor at which autograd's graph begins."""

    reference: weakref.ref[Any] | None = None
    is_held: bool = False
    """By some optimizer."""
    reached_at: int = 0
    """When a backward pass last reached it."""
    cleared_at: int = 0
    """When its gradient was last cleared."""
    fed_at: int = 0
    """When the program last set its gradient by hand."""

    @property
    def tensor(self) -> Any:
        """None once it is gone."""
        return self.reference() if self.reference else None


class _Tag(weakref.ref[Any]):
    __slots__ = ("key", "value")
    key: int
    value: Value


class Tags:
    def __init__(self) -> None:
        tags: dict[int, _Tag] = {}

        def forget(tag: _Tag) -> None:
            if tags.get(tag.key) is tag:
                del tags[tag.key]

        self._tags, self._forget = tags, forget

    def get(self, tensor: Any) -> Value | None:
        tag = self._tags.get(id(tensor))
        return None if tag is None else tag.value

    def set(self, tensor: Any, value: Value) -> None:
        tag = _Tag(tensor, self._forget)
        tag.key, tag.value = id(tensor), value
        self._tags[tag.key] = tag

    def items(self) -> list[tuple[Any, Value]]:
        """Each tensor, or None for one that has just gone, with its value."""
        return [(tag(), tag.value) for tag in list(self._tags.values())]

    def leaves(self) -> list[Leaf]:
        return [tag.value for tag in list(self._tags.values()) if isinstance(tag.value, Leaf)]

    def clear(self) -> None:
        self._tags.clear()
