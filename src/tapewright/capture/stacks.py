"""Read the call stack. This is the one place that decides what counts as the user's code."""

from __future__ import annotations

import site
import sys
import sysconfig
import weakref
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from tapewright.flow.graph import Layer
from tapewright.source.sites import Position, Site

_LIBRARY, _LAYER, _USER, _RUNNER = range(4)
_MAX_FRAMES = 32
_MAX_SITES = 50_000
_FRAMEWORKS = ("tensorflow", "keras", "tf_keras")
_LAYER_FILES = (
    "layer.py",
    "operation.py",
    "base_layer.py",
    "loss.py",
    "losses.py",
    "metric.py",
    "base_metric.py",
)
NOWHERE = Site(())


class Here(NamedTuple):
    site: Site
    layer: Layer | None
    callee: FrameType | None
    """The frame that the user's innermost one called."""


class Stacks:
    def __init__(self) -> None:
        self.own_folders: list[Path] = []
        """Installed packages that are the user's own, as one started with `-m` is."""
        self._roles: dict[int, int] = {}
        self._codes: list[CodeType] = []  # kept, so that their ids stay theirs
        self._sites: dict[tuple[int, ...], Site] = {}
        self._generated: dict[str, Mapping[int, tuple[str, int]]] = {}
        self._built: dict[int, tuple[weakref.ref[Any], Site]] = {}
        folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
        self._libraries = [
            *(Path(folder).resolve() for folder in folders),
            Path(__file__).resolve().parents[1],
        ]

    def here(self) -> Here:
        roles = self._roles
        key: list[int] = []
        frames: list[FrameType] = []
        layers: list[FrameType] = []
        callee = None
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            role = roles.get(id(frame.f_code))
            if role == _LIBRARY:  # most frames, and this loop runs for every op
                callee = callee if frames else frame
            elif role is None:
                self._learn(frame)
                continue
            elif role == _USER:
                key += id(frame.f_code), frame.f_lasti
                frames.append(frame)
                if len(frames) == _MAX_FRAMES:
                    break
            elif role == _RUNNER:
                break
            elif not frames:
                callee = frame
                layers.append(frame)
            frame = frame.f_back
        found = self._sites.get(tuple(key)) or self._add_site(tuple(key), frames)
        return Here(found, self._layer(layers) if layers else None, callee)

    def end_of(self, code: CodeType) -> Site | None:
        """The last `return` of a function, if it is the user's."""
        lines = [(line, end - 2) for _, end, line in code.co_lines() if line is not None]
        if not lines or not self.is_users(self._origin(code.co_filename)):
            return None
        line, offset = max(lines)
        return Site((Position(code, offset, line, self._generated.get(code.co_filename)),))

    def note_built(self, layer: object) -> None:
        key, built = id(layer), self._built
        if key not in built:
            built[key] = weakref.ref(layer, lambda _: built.pop(key, None)), self.here().site

    def note_generated(self, filename: str, origins: Mapping[int, tuple[str, int]]) -> None:
        self._generated[filename] = origins

    def knows_generated(self, filename: str) -> bool:
        return filename in self._generated

    def origin_of(self, filename: str, line: int) -> tuple[str, int] | None:
        """Where a line was written, also if AutoGraph generated it. None for AutoGraph's own lines."""
        origins = self._generated.get(filename)
        return origins.get(line) if origins else (filename, line)

    def _layer(self, frames: list[FrameType]) -> Layer:
        layer = frames[0].f_locals.get("self")
        replayed = any(frame.f_locals.get("self") is not layer for frame in frames[:0:-1])
        _, built = self._built.get(id(layer), (None, None))
        return Layer(str(getattr(layer, "name", "")), built, replayed)

    def _add_site(self, key: tuple[int, ...], frames: list[FrameType]) -> Site:
        if not frames:
            return NOWHERE
        if len(self._sites) >= _MAX_SITES and len(frames) > 1:  # recursion makes stacks without end
            return self._sites.get(key[:2]) or self._add_site(key[:2], frames[:1])
        positions = [
            Position(f.f_code, f.f_lasti, f.f_lineno or 1, self._generated.get(f.f_code.co_filename))
            for f in reversed(frames)
        ]
        return self._sites.setdefault(key, Site(tuple(positions)))

    def _learn(self, frame: FrameType) -> None:
        code = frame.f_code
        filename = self._origin(code.co_filename)
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _FRAMEWORKS:
            is_layer = code.co_name == "__call__" and Path(filename).name in _LAYER_FILES
            is_layer = is_layer or (code.co_name == "build" and "layers" in Path(filename).parts)
            role = _LAYER if is_layer else _LIBRARY
        elif frame.f_globals.get("__package__") == "tapewright.runner":
            role = _RUNNER
        else:
            role = _USER if self.is_users(filename) else _LIBRARY
        self._codes.append(code)
        self._roles[id(code)] = role

    def _origin(self, filename: str) -> str:
        origins = self._generated.get(filename)
        return next(iter(origins.values()))[0] if origins else filename

    def is_users(self, filename: str) -> bool:
        if filename.startswith("<"):
            return not filename.startswith("<frozen")
        path = Path(filename).resolve()
        if any(path.is_relative_to(folder) for folder in self.own_folders):
            return True
        if "site-packages" in path.parts or "dist-packages" in path.parts:
            return False
        is_script = path.parent == Path(sysconfig.get_path("scripts")).resolve()
        return not is_script and not any(path.is_relative_to(folder) for folder in self._libraries)
