"""Read the call stack: the user's frames, and the library's layer that is running."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from tapewright.record.positions import DECORATOR, Position, Stack
from tapewright.record.values import InLayer
from tapewright.source.hook_frames import STAND_IN, outwards
from tapewright.source.ownership import is_users

_LIBRARY, _LAYER, _USER, _RUNNER = range(1, 5)
_LONGEST_KEY = 64
"""Two numbers for each of the user's frames."""
_MAX_STACKS = 50_000
NO_FRAMES = Stack(())
_new = tuple.__new__
"""Several times quicker than a named tuple's own."""


class Here(NamedTuple):
    stack: Stack
    layer: InLayer | None
    callee: FrameType | None
    """The frame that the user's innermost one called."""


_NOT_BUILT = None, None, ""
_NOTHING = None, Here(NO_FRAMES, None, None)


class Stacks:
    def __init__(self, layer_tests: Mapping[str, Callable[[CodeType], bool]] = {}) -> None:
        """For each package of a framework: whether some of its code calls or builds a layer."""
        self._layer_tests = layer_tests
        self.own_folders: list[Path] = []
        """Installed packages that are the user's own, as one started with `-m` is."""
        self._roles: dict[int, int] = {}
        self._codes: list[CodeType] = []  # kept, so that their ids stay theirs
        self._stacks: dict[tuple[int, ...], Stack] = {}
        self._generated: dict[str, Mapping[int, tuple[str, int]]] = {}
        self._last: tuple[FrameType | None, Here] = _NOTHING
        self._built: dict[int, tuple[weakref.ref[Any], Stack, str]] = {}

    def here(self, start: FrameType | None = None, *, remembers: bool = False) -> Here:
        """One that `remembers` keeps a layer's frame until `forget`, to save its next operation a walk."""
        role_of, (known, result) = self._roles.get, self._last
        inner = outer = callee = None  # the first two are layers
        frame: FrameType | None = start or sys._getframe(1)
        while frame is not None:  # this runs for every op
            role = role_of(id(frame.f_code)) or self._learn(frame)
            if role == _LAYER:
                if frame is known and inner is None:
                    return result
                inner, outer = inner or frame, frame
            elif role != _LIBRARY:
                break
            callee, frame = frame, frame.f_back
        first = frame
        key: tuple[int, ...] = ()
        while frame is not None:
            role = role_of(code := id(frame.f_code)) or self._learn(frame)
            if role == _USER:
                key += code, frame.f_lasti
                if len(key) == _LONGEST_KEY:
                    break
            elif role == _RUNNER:
                break
            frame = frame.f_back
        found = self._stacks.get(key) or self._add_stack(key, first)
        result = _new(Here, (found, inner and self._layer(inner, outer), callee))
        if remembers and inner:
            self._last = inner, result
        return result

    def inside(self, layer: object, here: Here) -> Here:
        """Where the operations of a layer are, which a library's container calls from here."""
        _, built, name = self._built.get(id(layer), _NOT_BUILT)
        return _new(Here, (here.stack, _new(InLayer, (name, built, True)), here.callee))

    def forget(self) -> None:
        self._last = _NOTHING

    def users_frames(self) -> Iterator[FrameType]:
        """Innermost first. To be asked after `here`."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if self._roles.get(id(frame.f_code)) == _USER:
                yield frame
            frame = frame.f_back

    def end_of(self, code: CodeType) -> Stack | None:
        """The last `return` of a function, if it is the user's."""
        lines = [(line, end - 2) for _, end, line in code.co_lines() if line is not None]
        if not lines or not self.is_users(self._origin(code.co_filename)):
            return None
        line, offset = max(lines)
        return Stack((Position(code, offset, line, self._generated.get(code.co_filename)),))

    def decorator_of(self, code: CodeType) -> Stack | None:
        """If the function is the user's."""
        key = id(code), DECORATOR
        if key not in self._stacks and self.is_users(code.co_filename):
            self._stacks[key] = Stack((Position(code, DECORATOR, code.co_firstlineno),))
        return self._stacks.get(key)

    def built(self, layer: object) -> Stack | None:
        return self._built.get(id(layer), _NOT_BUILT)[1]

    def note_built(self, layer: object, name: str = "") -> None:
        """`name` is for a layer that has none of its own."""
        key, built = id(layer), self._built
        if key not in built:
            built[key] = weakref.ref(layer, lambda _: built.pop(key, None)), self.here().stack, name

    def note_generated(self, filename: str, origins: Mapping[int, tuple[str, int]]) -> None:
        self._generated[filename] = origins

    def knows_generated(self, filename: str) -> bool:
        return filename in self._generated

    def origin_of(self, filename: str, line: int) -> tuple[str, int] | None:
        """Where a line was written, also if AutoGraph generated it. None for AutoGraph's own lines."""
        origins = self._generated.get(filename)
        return origins.get(line) if origins else (filename, line)

    def _layer(self, inner: FrameType, outer: Any) -> InLayer:
        layer = inner.f_locals.get("self")
        replayed = outer is not inner and outer.f_locals.get("self") is not layer
        _, built, name = self._built.get(id(layer), _NOT_BUILT)
        return _new(InLayer, (name or str(getattr(layer, "name", "")), built, replayed))

    def _add_stack(self, key: tuple[int, ...], first: FrameType | None) -> Stack:
        if not key:
            return NO_FRAMES
        if len(self._stacks) >= _MAX_STACKS and len(key) > 2:  # recursion makes stacks without end
            return self._stacks.get(key[:2]) or self._add_stack(key[:2], first)
        users = (frame for frame in outwards(first) if self._roles.get(id(frame.f_code)) == _USER)
        frames = list(islice(users, len(key) // 2))
        positions = [
            Position(f.f_code, f.f_lasti, f.f_lineno or 1, self._generated.get(f.f_code.co_filename))
            for f in reversed(frames)
        ]
        return self._stacks.setdefault(key, Stack(tuple(positions)))

    def _learn(self, frame: FrameType) -> int:
        code = frame.f_code
        filename = self._origin(code.co_filename)
        if code.co_name == STAND_IN:
            role = _LIBRARY
        elif runs_layer := self._layer_tests.get(str(frame.f_globals.get("__name__")).partition(".")[0]):
            role = _LAYER if runs_layer(code) else _LIBRARY
        elif frame.f_globals.get("__package__") == "tapewright.runner":
            role = _RUNNER
        else:
            role = _USER if self.is_users(filename) else _LIBRARY
        self._codes.append(code)
        self._roles[id(code)] = role
        return role

    def _origin(self, filename: str) -> str:
        origins = self._generated.get(filename)
        return next(iter(origins.values()))[0] if origins else filename

    def is_users(self, filename: str) -> bool:
        return is_users(filename, self.own_folders)
