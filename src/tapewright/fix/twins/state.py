"""What a twin's program holds at one moment: its values and its random generators, each under its name."""

from __future__ import annotations

import itertools
import operator
import random
import sys
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from importlib import import_module
from types import FrameType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tapewright.fix.twins.record import Summary
from tapewright.frameworks.protocol import Tensors

_MOST_OBJECTS, _MOST_NUMBERS, _MOST_KEYS, _ITEMS_AT_EACH_END = 5000, 100_000, 64, 8
_ITERATORS = {type(iter([])), type(iter(())), type(iter(range(0)))}
_PRELOADED = set(sys.modules) - {"__main__"}  # thousands, and from before the script began
_GAMES = {"gym", "gymnasium"}

Named = Iterator[tuple[str, Any]]


class State:
    def __init__(self, tensors: Tensors, is_users: Callable[[str], bool], *, looks: bool) -> None:
        """Unless it `looks`, it has only the global generators."""
        self._tensors, self._is_users = tensors, is_users
        self.values: dict[str, Summary] = {}
        self.draws: dict[str, str] = {}
        shared = {"random": random._inst, "np.random": import_module("numpy.random.mtrand")._rand}
        pending = deque((shared | tensors.global_generators()).items())
        pending += self._roots() if looks else ()
        seen: dict[int, object] = {}
        for _ in range(_MOST_OBJECTS):
            if not pending:
                break
            name, value = pending.popleft()
            if not self._note(name, value) and id(value) not in seen:
                seen[id(value)] = value
                pending += self._parts(name, value)

    def _roots(self) -> Named:
        """The globals of the user's modules, and the locals of the functions that are running."""
        for name in sorted(sys.modules.copy().keys() - _PRELOADED):
            module = sys.modules.get(name)
            file = vars(module).get("__file__") if type(module) is ModuleType else None
            is_notebook = name == "__main__" and file is None
            if is_notebook or (isinstance(file, str) and self._is_users(file)):
                yield from _public("" if name == "__main__" else f"{name}:", vars(module), hidden="__")
        frame: FrameType | None = sys._getframe()
        while frame := frame and frame.f_back:
            if self._is_users(frame.f_code.co_filename) and frame.f_code.co_name != "<module>":
                yield from _public(f"{frame.f_code.co_name}:", frame.f_locals, hidden="__")

    def _note(self, name: str, value: Any) -> bool:
        if (state := _generator_state(self._tensors, value)) is not None:
            self.draws[name] = f"{zlib.crc32(repr(state).encode()):x}"
            return True
        if self._tensors.is_tensor(value):
            value = self._tensors.as_array(value)
        if not issubclass(type(value), np.ndarray | np.generic | int | float):
            return False
        if (array := np.asarray(value)).dtype.kind in "biufc":
            self.values[name] = _summary(array)
        return True

    def _parts(self, name: str, value: Any) -> Named:
        cls = type(value)
        if issubclass(cls, list | tuple | deque):
            yield f"len({name})", (size := len(value))
            ends = {*range(size)[:_ITEMS_AT_EACH_END], *range(size)[-_ITEMS_AT_EACH_END:]}
            yield from ((f"{name}[{index}]", value[index]) for index in sorted(ends))
        elif issubclass(cls, dict):
            items = list(itertools.islice(value.items(), _MOST_KEYS))
            yield from ((f"{name}[{key!r}]", item) for key, item in items if type(key) in (str, int))
        elif cls in _ITERATORS:
            yield f"len(list({name}))", operator.length_hint(value)
        elif cls is GeneratorType and value.gi_frame and self._is_users(value.gi_code.co_filename):
            yield from _public(f"{name}.", value.gi_frame.f_locals, hidden="__")
        elif not issubclass(cls, type | ModuleType):
            variables = self._tensors.variables_of(value)
            yield from ((f"{name}[{label!r}]", variable) for label, variable in variables)
            file = getattr(sys.modules.get(cls.__module__), "__file__", None)
            is_game = str(cls.__module__).partition(".")[0] in _GAMES
            if is_game or cls is SimpleNamespace or (file and self._is_users(file)):
                # A model's private attributes are its library's bookkeeping.
                attributes = getattr(value, "__dict__", {})
                yield from _public(f"{name}.", attributes, hidden="_" if variables else "__")


def _public(prefix: str, names: dict[str, Any], *, hidden: str) -> Named:
    return ((prefix + name, value) for name, value in sorted(names.items()) if not name.startswith(hidden))


def _generator_state(tensors: Tensors, value: Any) -> object:
    cls = type(value)
    if cls is random.Random:
        return value.getstate()
    if issubclass(cls, np.random.RandomState):
        return value.get_state()[1].tobytes(), value.get_state()[2:]
    if issubclass(cls, np.random.Generator):
        return value.bit_generator.state
    state = tensors.generator_state(value)
    array = None if state is None else tensors.as_array(state)
    return None if array is None else array.tobytes()  # the print of a long array leaves most of it out


def _summary(array: np.ndarray[Any, Any]) -> Summary:
    sample = array.flat[:: 1 + array.size // _MOST_NUMBERS]
    with np.errstate(all="ignore"):
        numbers = (np.abs(sample) if sample.dtype.kind == "c" else sample).astype(np.float64)
        blend = float(numbers @ np.cos(np.arange(len(numbers))))
        return Summary(
            array.size, float(numbers[0]) if array.size else 0.0, blend, float(np.linalg.norm(numbers))
        )
