"""Find the variables that a model holds, whether or not it tracks them. None of the program's code runs."""

from __future__ import annotations

import dis
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.layer_advice import Gap
from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.recorder import TAG
from tapewright.record.values import Value

_LEGACY_CONTAINERS = "tensorflow.python.trackable.data_structures"
# What Keras keeps for itself leads to other models, through the layers' nodes and the optimizer.
_NOT_PARTS = {
    "_inbound_nodes",
    "_outbound_nodes",
    "optimizer",
    "history",
    "_tracker",
    "_self_unconditional_checkpoint_dependencies",
    "_self_unconditional_dependency_names",
    "_compiled_trainable_state",
}
_REGISTERS = ("_layers", "_trainable_variables", "_non_trainable_variables")
_SYMBOLIC_CALL = "keras.src.ops.node"
_FORWARD = ("call", "__call__")
_MOST_ITEMS = 1_000
_MOST_OBJECTS = 50_000


class Held(NamedTuple):
    thing: Any
    """A variable, or a tensor that a layer keeps in an attribute."""
    gap: Gap | None
    in_model: bool
    """It is part of a whole model that lies beyond the gap."""


def is_keras_3(value: object) -> bool:
    keras = sys.modules.get("keras")
    return keras is not None and issubclass(type(value), keras.layers.Layer)


def is_module(value: object) -> bool:
    return issubclass(type(value), tf.Module) or is_keras_3(value)


def record_of(variable: Any) -> Value | None:
    inner = internals.tf_variable(variable)
    return None if inner is None else getattr(inner.handle, TAG, None)


def weights_of(module: Any) -> list[Value]:
    """Those that it tracks."""
    variables = (held.thing for held in holdings(module, None) if _is_variable(held.thing))
    return list(filter(None, map(record_of, variables)))


def holdings(root: Any, is_users: Callable[[str], bool] | None) -> Iterator[Held]:
    """Tracked ones first, and no others without `is_users`. Frozen layers are left out."""
    seen: set[int] = set()
    registered: set[int] = set()
    pending: deque[tuple[Any, Any, Gap | None, bool]] = deque([(root, root, None, False)])
    while pending and len(seen) < _MOST_OBJECTS:
        value, owner, gap, in_model = pending.popleft()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if _is_variable(value) or type(value) is internals.EagerTensor:
            yield Held(value, gap, in_model)
            continue
        if is_module(value):
            owner, in_model = value, in_model or (gap is not None and hasattr(type(value), "fit"))
            registered.update(id(each) for name in _REGISTERS for each in vars(value).get(name, ()))
        for part, step in _parts(value, is_users):
            if (onward := gap or step or _gap_between(owner, part, registered)) is None:
                pending.appendleft((part, owner, None, False))
            elif is_users:
                pending.append((part, owner, onward, in_model))


def _is_variable(value: object) -> bool:
    keras = sys.modules.get("keras")
    return issubclass(type(value), (tf.Variable, keras.Variable) if keras else tf.Variable)


def _gap_between(owner: Any, part: Any, registered: set[int]) -> Gap | None:
    if not _is_variable(part) and not is_module(part):
        return None
    is_of_tensorflow = issubclass(type(part), (tf.Variable, tf.Module))
    if is_of_tensorflow == is_keras_3(owner):
        return Gap.TF_VARIABLE if is_of_tensorflow and _is_variable(part) else Gap.OTHER_LIBRARY
    # The containers of Keras 3 miss what is put in by some of their methods.
    return None if is_of_tensorflow or id(part) in registered else Gap.IN_OBJECT


def _parts(value: Any, is_users: Callable[[str], bool] | None) -> Iterator[tuple[Any, Gap | None]]:
    kind = type(value)
    if kind in (str, int, float, bool) or value is None:
        return
    if kind.__module__ == _LEGACY_CONTAINERS and isinstance(value, dict | tuple):
        yield value.__wrapped__, None  # type: ignore[union-attr]
    elif issubclass(kind, dict):
        yield from ((each, None) for each in list(dict.values(value))[:_MOST_ITEMS])
    elif issubclass(kind, list | tuple | set | frozenset | deque):
        base = next(each for each in (list, tuple, set, frozenset, deque) if issubclass(kind, each))
        is_tracked = base in (list, tuple) or kind.__module__.startswith("keras.")
        for _, each in zip(range(_MOST_ITEMS), list(base.__iter__(value)), strict=False):
            yield each, None if is_tracked else Gap.IN_OBJECT
    elif is_module(value):
        own = vars(value)
        if own.get("_trainable", True):
            yield from ((each, None) for name, each in list(own.items()) if name not in _NOT_PARTS)
            yield from _of_class(kind, is_users) if is_users else ()
    elif is_users:
        yield from _of_object(value, is_users)


def _of_object(value: Any, is_users: Callable[[str], bool]) -> Iterator[tuple[Any, Gap]]:
    kind = type(value)
    if kind is FunctionType:
        yield from ((each, Gap.CAPTURED) for each in _captured(value, is_users))
    elif kind is MethodType or kind is partial:
        parts = [value.__self__] if kind is MethodType else [value.func, value.args, value.keywords]
        yield from ((each, Gap.CAPTURED) for each in parts)
    elif kind.__module__ == _SYMBOLIC_CALL and hasattr(value, "arguments"):
        yield (value.arguments.args, value.arguments.kwargs), Gap.CAPTURED
    elif kind is np.ndarray and value.dtype == object:
        yield list(value.flat[:_MOST_ITEMS]), Gap.IN_OBJECT
    elif not isinstance(value, type) and (kind is SimpleNamespace or _users_classes(kind, is_users)):
        yield from ((each, Gap.IN_OBJECT) for each in list(getattr(value, "__dict__", {}).values()))


def _users_classes(kind: type, is_users: Callable[[str], bool]) -> list[type]:
    def is_own(cls: type) -> bool:
        module = sys.modules.get(cls.__module__)
        return cls.__module__ == "__main__" or is_users(getattr(module, "__file__", None) or "<frozen>")

    return list(filter(is_own, kind.__mro__))


def _of_class(kind: type, is_users: Callable[[str], bool]) -> Iterator[tuple[Any, Gap]]:
    for cls in _users_classes(kind, is_users):
        for name, member in list(vars(cls).items()):
            if name in _FORWARD:
                yield getattr(member, "python_function", member), Gap.CAPTURED
            elif type(member) is not FunctionType:
                yield member, Gap.OF_CLASS


def _captured(function: FunctionType, is_users: Callable[[str], bool]) -> Iterator[Any]:
    if not is_users(function.__code__.co_filename):
        return
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    yield function.__defaults__
    codes = [function.__code__]
    for code in codes:
        codes += (each for each in code.co_consts if isinstance(each, CodeType))
        names = (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
        yield from map(function.__globals__.get, names)
