"""Record where modules are built, and name their parameters as the user would."""

from __future__ import annotations

import ast
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn.modules import module as registry

from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.witnesses import Witness

_DEEPEST_NESTING = 32


class _Holder(NamedTuple):
    module: weakref.ref[Any]
    attribute: str


class Names(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._holders: dict[int, tuple[weakref.ref[Any], _Holder]] = {}
        self.modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def note_held(self, module: Any, attribute: str, part: Any) -> None:
        holders, key = self._holders, id(part)
        if part is not None and not torch.compiler.is_compiling() and key not in holders:
            watch = weakref.ref(part, lambda _: holders.pop(key, None))
            holders[key] = watch, _Holder(weakref.ref(module), attribute)

    def holder_of(self, part: Any) -> tuple[Any, str]:
        """The first module that registered a parameter or a module, and under which name."""
        _, holder = self._holders.get(id(part), (None, None))
        return (holder.module(), holder.attribute) if holder else (None, "")

    def note_restored(self, module: Any) -> None:
        """A copy, or one that was unpickled, registers nothing."""
        self.modules[id(module)] = module
        for table in ("_modules", "_parameters"):
            for attribute, part in vars(module).get(table, {}).items():
                self.note_held(module, attribute, part)

    def is_discarded(self, parameter: Any) -> bool:
        """Whether its layer is gone, as a head is once another has taken its place."""
        return id(parameter) in self._holders and self.holder_of(parameter)[0] is None

    def root_of(self, part: Any) -> Any:
        """The outermost module that holds it, or None."""
        root = None
        for _ in range(_DEEPEST_NESTING):
            if (part := self.holder_of(part)[0]) is None:
                break
            root = part
        return root

    def name(self, leaf: Leaf, tensor: Any) -> None:
        """Not before it is trained, when its module has found its place in the whole."""
        path: list[str] = []
        while (held := self.holder_of(tensor))[0] is not None and len(path) < _DEEPEST_NESTING:
            tensor = held[0]
            path += [held[1]] if held[1] != "_orig_mod" else []  # under which `torch.compile` holds a model
        if path:
            leaf.name = ".".join([self._root_name(tensor), *reversed(path)])

    def _root_name(self, module: Any) -> str:
        dispatcher = self._recorder.dispatcher
        built = dispatcher.stacks.built(module)
        for place in reversed(dispatcher.syntax.place(built).stack if built else []):
            if isinstance(place.parent, ast.Assign):
                return place.at(place.parent.targets[0]).code.removeprefix("self.")
        return type(module).__name__


def parts_of(module: Any) -> list[Any]:
    """It and the modules inside it. This runs none of the program's code, as `modules()` might."""
    found, seen = [module], {id(module)}
    for each in found:
        for part in _registered(each, "_modules"):
            if id(part) not in seen:
                seen.add(id(part))
                found.append(part)
    return found


def own_parameters(module: Any) -> list[Any]:
    return [parameter for part in parts_of(module) for parameter in _registered(part, "_parameters")]


def _registered(module: Any, table: str) -> list[Any]:
    entries = vars(module).get(table)
    return [each for _, each in entries.items() if each is not None] if entries else []


def install(recorder: Recorder) -> None:
    def built(original: Callable[..., None], module: Any, *args: Any, **kwargs: Any) -> None:
        original(module, *args, **kwargs)
        names.modules[id(module)] = module
        recorder.quietly(recorder.dispatcher.stacks.note_built, module, type(module).__name__)

    def restored(original: Callable[..., None], module: Any, state: Any) -> None:
        original(module, state)
        recorder.quietly(names.note_restored, module)
        recorder.quietly(recorder.dispatcher.stacks.note_built, module, type(module).__name__)

    names = Names(recorder)
    recorder.dispatcher.witnesses.append(names)
    recorder.wrap(torch.nn.Module, "__init__", built)
    recorder.wrap(torch.nn.Module, "__setstate__", restored)
    recorder.patches.enter_context(registry.register_module_parameter_registration_hook(names.note_held))
    recorder.patches.enter_context(registry.register_module_module_registration_hook(names.note_held))
