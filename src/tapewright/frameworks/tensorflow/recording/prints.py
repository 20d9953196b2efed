"""Tell whether two of a program's objects would give the same trace, without keeping either."""

from __future__ import annotations

import ast
import random
import zlib
from collections import deque
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.record.dispatcher import Dispatcher
from tapewright.record.frozen import Print
from tapewright.source.mentions import nodes_near
from tapewright.source.places import Place
from tapewright.source.traced import Step

_ALL_LAYERS, _FLAG = "_flatten_layers", "_trainable"

_TRAINED = ("trainable_variables", "trainable_weights")
_SAMPLES = 512
_LONGEST_LIST = 64
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


class Prints:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self.stateful: tuple[type, ...] = (tf.Module,)
        """A trace goes on using the very object, whatever its name has come to mean."""

    def print_of(self, value: Any, member: Step | None) -> Print | None:
        kind = type(value)
        if member == "__len__":
            is_sized = kind in (list, tuple, deque) or (kind is np.ndarray and value.ndim)
            return Print(len(value)) if is_sized else None
        if value is None or kind in (bool, int, str):
            return Print(value, repr(value)[:40])
        if issubclass(kind, float | np.floating | np.integer | np.bool_):
            return Print(float(value), f"{float(value):.6g}") if value == value else None
        if kind is internals.EagerTensor and value.dtype not in (tf.resource, tf.variant, tf.string):
            return self.print_of(internals.read(value), member)
        if kind is np.ndarray and value.dtype.kind in "biufc":
            sample = value.flat[:: (value.size // _SAMPLES) | 1]
            return Print((value.shape, zlib.crc32(sample.tobytes())))
        if issubclass(kind, tf.Variable):
            return Print(id(value))
        if member in _TRAINED and issubclass(kind, self.stateful) and hasattr(kind, _ALL_LAYERS):
            layers = getattr(value, _ALL_LAYERS)()
            frozen = [index for index, layer in enumerate(layers) if not vars(layer).get(_FLAG, True)]
            return Print(frozen, is_structure=True, setting="trainable")
        if issubclass(kind, self.stateful):
            return Print(id(value), is_structure=not hasattr(kind, "assign"))
        if kind in (list, tuple, deque) and member is None and len(value) <= _LONGEST_LIST:
            parts = [None if type(each) in (list, deque) else self.print_of(each, "") for each in list(value)]
            if all(parts):
                return Print(parts, is_structure=any(part and part.is_structure for part in parts))
        return None

    def is_generator(self, value: Any) -> bool:
        owner = value.__self__ if type(value) in (MethodType, BuiltinMethodType) else value
        return issubclass(type(owner), _GENERATORS)

    def definition(self, function: FunctionType) -> Place | None:
        code = function.__code__
        if not code.co_name.isidentifier() or not self._dispatcher.stacks.is_users(code.co_filename):
            return None
        document = self._dispatcher.syntax.document(code.co_filename)
        for node in nodes_near(document, rf"def\s+{code.co_name}\b"):
            if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
                first = (node.decorator_list[0] if node.decorator_list else node).lineno
                if first == code.co_firstlineno:
                    return Place(document, node)
        return None
