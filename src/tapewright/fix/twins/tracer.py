"""Follows the user's code in a twin: the lines that run, what its names hold, and what it uses up."""

from __future__ import annotations

import inspect
import itertools
import sys
import threading
from collections import Counter
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import numpy as np

from tapewright.fix.twins.record import RESULT
from tapewright.frameworks.protocol import Tensors

_ADVANCES, _ACTS = {"__next__", "get_next"}, {"step", "reset"}
_CALLS_FOLLOWED, _RETURNS_EXAMINED, _ITEMS_EXAMINED = 500, 8, 8

Held = tuple[str, str, str, str]


class Tracer:
    def __init__(self, tensors: Tensors, is_users: Callable[[str], bool]) -> None:
        self._tensors, self._is_users = tensors, is_users
        self.lines: set[tuple[str, int]] = set()
        self._kinds: set[Held] = set()
        self._globals: dict[int, set[Held]] = {}
        self._uses: Counter[str] = Counter()
        self._calls: Counter[CodeType] = Counter()

    def __enter__(self) -> Tracer:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(None)

    def kinds(self) -> set[Held]:
        """As in `Record`. An attribute has no file and no function, and `RESULT` names what is returned."""
        return self._kinds.union(*self._globals.values())

    def uses(self) -> dict[str, int]:
        """Since this was last asked."""
        uses, self._uses = self._uses, Counter()
        return dict(uses)

    def _on_call(self, frame: FrameType, _event: str, _: Any) -> Any:
        code = frame.f_code
        is_users = self._is_users(code.co_filename)
        is_generator = is_users and code.co_flags & inspect.CO_GENERATOR and code.co_name != "<genexpr>"
        if is_generator or code.co_name in _ADVANCES or code.co_name in _ACTS:
            self._count(frame)
        if not is_users:
            return None
        self._calls[code] += 1
        return self._on_line if self._calls[code] <= _CALLS_FOLLOWED else None

    def _count(self, frame: FrameType) -> None:
        """Only what the user's code asks for: a library may read ahead, in a thread of its own."""
        if frame.f_back and self._is_users(frame.f_back.f_code.co_filename):
            name, owner = frame.f_code.co_name, type(frame.f_locals.get("self"))
            is_environment = all(hasattr(owner, method) for method in _ACTS)
            if is_environment if name in _ACTS else not self._tensors.iterates_a_tensor(owner):
                self._uses[name if owner is type(None) else f"{owner.__name__}.{name}"] += 1

    def _on_line(self, frame: FrameType, event: str, result: Any) -> Any:
        code = frame.f_code
        if event == "line":
            self.lines.add((code.co_filename, frame.f_lineno))
        elif event == "return" and self._calls[code] <= _RETURNS_EXAMINED:
            names = {**frame.f_locals, RESULT: result}
            held = {(code.co_filename, code.co_name, n, self._kind(v)) for n, v in names.items()}
            if code.co_name == "<module>":  # a notebook's returns after each statement, and the last counts
                self._globals[id(frame.f_globals)] = held
            else:
                self._kinds |= held
            attributes = dict(getattr(names.get("self"), "__dict__", {}))
            self._kinds.update(("", "", name, self._kind(value)) for name, value in attributes.items())
        return self._on_line

    def _kind(self, value: Any, depth: int = 2) -> str:
        """Such as `tensor`, `array` or `list of array, str`."""
        cls = type(value)
        if self._tensors.is_tensor(value):
            return self._tensors.kind_of(value)
        if issubclass(cls, np.ndarray | np.generic):
            return "array"
        if issubclass(cls, float | int):
            return "number"
        if depth and issubclass(cls, list | tuple | dict):
            items = itertools.islice(value.values() if issubclass(cls, dict) else value, _ITEMS_EXAMINED)
            kinds = [self._kind(item, depth - 1) for item in items]
            return f"list of {', '.join(kinds if issubclass(cls, tuple) else sorted(set(kinds)))}"
        return f"{cls.__module__}.{cls.__name__}"
