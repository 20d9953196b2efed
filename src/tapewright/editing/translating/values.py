"""Translated code, and what its value was before the edit."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple


class Was(Enum):
    """What a value on the mended route was before the edit."""

    ARRAY = auto()
    """An array or a number, and now a tensor."""
    LIST = auto()
    """A Python sequence of those, and now one of tensors."""
    NESTED = auto()
    """Numbers in lists of any depth, as `tolist` gives. Any level may now be a tensor."""
    TENSOR = auto()
    """A tensor already, as far as can be told."""
    TENSORS = auto()
    """A Python sequence of tensors."""


LISTS = (Was.LIST, Was.TENSORS)


class Code(NamedTuple):
    text: str
    was: Was | None = None
    """None for a value that is not on the route."""


def element_of(was: Was | None) -> Was | None:
    return Was.ARRAY if was is Was.LIST else Was.TENSOR if was is Was.TENSORS else was


def sequence_of(was: Was | None) -> Was | None:
    return {Was.ARRAY: Was.LIST, Was.LIST: Was.NESTED, Was.TENSOR: Was.TENSORS}.get(was, was) if was else None
