"""Read a running program's names and attributes, without running any of its code."""

from __future__ import annotations

import gc
import inspect
import weakref
from collections.abc import Callable, Mapping
from types import CellType, FrameType, FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from tapewright.source.traced import Step

ABSENT = object()
Root = Callable[[], object]
"""Gives the present value of a name."""


class Namespace(NamedTuple):
    own: Mapping[str, object]
    cells: Mapping[str, CellType]
    module: Mapping[str, object]

    @staticmethod
    def of_frame(frame: FrameType) -> Namespace:
        """Of one that has returned. It shows its cells to the garbage collector alone, the free ones last."""
        cells = [each for each in gc.get_referents(frame) if type(each) is CellType]
        named = dict(zip(frame.f_code.co_freevars[::-1], cells[::-1], strict=False))
        return Namespace(dict(frame.f_locals), named, frame.f_globals)

    @staticmethod
    def of_function(function: FunctionType, receiver: object) -> Namespace:
        code = function.__code__
        own = (
            {}
            if receiver is ABSENT
            else dict.fromkeys(code.co_varnames[: min(1, code.co_argcount)], receiver)
        )
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        return Namespace(own, cells, function.__globals__)

    def root(self, name: str, *, is_own: bool) -> Root:
        if is_own:
            return weakly(self.own.get(name, ABSENT))
        cell, module = self.cells.get(name), self.module
        return (lambda: module.get(name, ABSENT)) if cell is None else (lambda: _content(cell))


def weakly(value: object) -> Root:
    try:
        reference = weakref.ref(value)
    except TypeError:
        return lambda: ABSENT
    return lambda: ABSENT if (alive := reference()) is None else alive


def _content(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def follow(value: object, steps: tuple[Step, ...]) -> tuple[Any, int]:
    """As far as plain data leads: the value there, and the number of steps taken."""
    for taken, step in enumerate(steps):
        inner = _attribute(value, step) if isinstance(step, str) else _item(value, step[0])
        if inner is ABSENT:
            return value, taken
        value = inner
    return value, len(steps)


def _attribute(owner: object, name: str) -> object:
    found = inspect.getattr_static(owner, name, ABSENT)
    if type(found) is MemberDescriptorType:
        try:
            return found.__get__(owner)
        except (AttributeError, TypeError):
            return ABSENT
    is_of_class = found is inspect.getattr_static(type(owner), name, None)
    return ABSENT if is_of_class and hasattr(type(found), "__get__") else found


def _item(owner: Any, key: Any) -> object:
    if issubclass(type(owner), dict):
        return dict.get(owner, key, ABSENT)
    if issubclass(type(owner), list) and isinstance(key, int) and key < list.__len__(owner):
        return list.__getitem__(owner, key)
    return ABSENT
