"""Wait for the program to import a module, so that whatever it sets up beforehand still takes effect."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class AfterImport:
    """A finder that finds nothing itself, and calls back when a module that it waits for has loaded."""

    def __init__(self, callbacks: Mapping[str, Callable[[ModuleType], None]]) -> None:
        self._waiting = dict(callbacks)
        self._finding: set[str] = set()

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)
        for name in list(self._waiting):
            if module := sys.modules.get(name):
                self._waiting.pop(name)(module)

    def __exit__(self, *_: object) -> None:
        self._waiting.clear()
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._waiting or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and (loader := spec.loader) is not None and spec.origin is not None:

            def exec_module(module: ModuleType) -> None:
                del loader.exec_module  # back to the class's own
                loader.exec_module(module)
                if callback := self._waiting.pop(name, None):
                    callback(module)

            loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
