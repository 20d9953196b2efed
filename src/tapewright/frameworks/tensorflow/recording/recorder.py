"""The state of a recording, and the making of nodes. Each kind of activity has a module of hooks on top."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.internals import EagerTensor
from tapewright.frameworks.tensorflow.recording.readings import TAG as TAG
from tapewright.frameworks.tensorflow.recording.readings import Kept
from tapewright.graph import Array, Shape
from tapewright.record.dispatcher import Dispatcher
from tapewright.record.events import Recording, Requested
from tapewright.record.stacks import NO_FRAMES, Here
from tapewright.record.values import ARGUMENT, ENTRY, VARIABLE, Body, ScopeId, Transfer, Value, Variable
from tapewright.rules.dialect import Dialect

T = TypeVar("T")
N = TypeVar("N", bound=Value)
_Callbacks = list[Callable[..., None]]

_SMOOTH_TYPES = [tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.complex64, tf.complex128]
SMOOTH = frozenset(dtype.as_datatype_enum for dtype in (*_SMOOTH_TYPES, tf.resource, tf.variant))
RENAMED = {"Placeholder": ARGUMENT}
_MAX_ARGUMENTS = 64


class ThreadState(threading.local):
    """Made afresh in each thread when a hook first runs there, which is when ops start to be reported."""

    def __init__(self, listen: Callable[[], _Callbacks]) -> None:
        self.muted = False
        """Inside a backward pass or an optimizer, where there is nothing to learn and most ops run."""
        self.predicting = False
        """Inside `predict`, whose many escapes are recorded as one."""
        self.py_function: Any = None
        """The `py_function` whose op is about to be made."""
        self.backward: Any = None
        """The `BackwardPass` that is running."""
        self.recordings: tuple[Recording, ...] = ()
        self.tapes: tuple[ScopeId, ...] = ()
        self.kept: dict[Recording, Kept] = {}
        """For each of the recordings."""
        self.callbacks = listen()


class Recorder:
    def __init__(self, dispatcher: Dispatcher, framework: Dialect) -> None:
        self.dispatcher, self.patches, self.framework = dispatcher, dispatcher.patches, framework
        self.here, self.history = dispatcher.stacks.here, dispatcher.history
        self.graphs: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
        self.not_finite: weakref.WeakKeyDictionary[Value, Array] = weakref.WeakKeyDictionary()
        """Outside any tape: the operands and results of operations that gave a NaN or an infinity."""
        self.on_op: Callable[..., None] = lambda *_, **__: None
        self._listening: dict[int, _Callbacks] = {}
        self.patches.callback(self._stop_listening)

    @cached_property
    def thread(self) -> ThreadState:
        # Not before: touching TensorFlow's context at import would fix settings that the program may change.
        return ThreadState(self._listen)

    def quietly(self, work: Callable[..., T], *args: Any) -> T | None:
        """Do our own part of a hook: unrecorded, and such that no failure reaches the program."""
        thread = self.thread
        if thread.muted or self.dispatcher.has_failed:
            return None
        thread.muted = True
        try:
            return work(*args)
        except Exception as error:
            self.dispatcher.fail(error)
            return None
        finally:
            thread.muted = False

    def muting(self, original: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Do the program's own work, unrecorded."""
        if self.thread.muted:
            return original(*args, **kwargs)
        self.set_muted(True)
        try:
            return original(*args, **kwargs)
        finally:
            self.set_muted(False)

    def set_muted(self, muted: bool) -> None:
        """Even a callback that does nothing slows every op down, so it is taken out for the while."""
        thread = self.thread
        thread.muted = muted
        if self.on_op in thread.callbacks:
            thread.callbacks.remove(self.on_op)
        if not muted and self._listening:
            thread.callbacks.append(self.on_op)

    def add(self, node: N, here: Here, graph: Any, tensor: Any = None) -> N:
        """Put a node into the record, and onto the tensor that it describes."""
        thread = self.thread
        node.tapes, node.layer = thread.tapes, here.layer
        for recording in thread.recordings:
            recording.nodes.append(node)
        if graph is None:
            self.history.add(node)
        else:
            node.body = self.body_of(graph)
        if tensor is not None:
            if type(tensor) is EagerTensor:
                node.shape, node.smooth = (
                    internals.eager_shape(tensor),
                    internals.dtype_code(tensor) in SMOOTH,
                )
            else:
                node.shape, node.smooth = _shape(tensor), tensor.dtype.as_datatype_enum in SMOOTH
            setattr(tensor, TAG, node)
            self.history.gives_tensor[here.stack] = True
        return node

    def body_of(self, graph: Any) -> Body:
        if not hasattr(graph, TAG):
            setattr(graph, TAG, Body())
            self.graphs[getattr(graph, "name", "")] = graph
        body: Body = getattr(graph, TAG)
        return body

    def node_of(self, value: Any, here: Here) -> Value:
        """The node of a tensor. Anything that has none yet is entering the record now."""
        node: Value | None = getattr(value, TAG, None)
        if node is not None:
            return node
        if type(value) is EagerTensor:
            if value.dtype == tf.resource:
                return self._adopt(value)
            is_number = value.shape == () and (value.dtype.is_floating or value.dtype.is_integer)
            return self.entry(internals.read(value) if is_number else None, value, here, None)
        if isinstance(value, tf.Tensor):  # made by graph code that runs no callbacks
            parents = tuple(parent for t in value.op.inputs if (parent := getattr(t, TAG, None)))
            return self.add(
                Value(RENAMED.get(value.op.type, value.op.type), parents, here.stack),
                here,
                value.graph,
                value,
            )
        if internals.is_variable(value):
            return self.source(value, here).node
        if (values := getattr(value, "values", None)) is not None and not callable(values):
            return self.node_of(values, here)  # sparse, ragged or sliced
        return self.entry(value, None, here, None)

    def entry(self, value: Any, tensor: Any, here: Here, graph: Any) -> Transfer:
        node = Transfer(
            ENTRY, (), here.stack, np.shape(value) if tensor is None and is_array(value) else None
        )
        node.sample = sample(value)
        self.add(node, here, graph, tensor)
        node.passed = node.shape != () or _was_passed(node.sample, here)
        return node

    def source(self, value: Any, here: Here) -> Requested:
        node = getattr(internals.plain_handle(value), TAG, None)
        if type(node) is Variable and node.name:  # most are, at every step
            return Requested(node, node.name, node.shape, True, node.trainable)
        if not internals.is_variable(value):
            node = self.node_of(value, here)
            return Requested(node, "", node.shape, is_variable=False, trainable=False)
        handles = internals.handles(value)
        node = self.node_of(handles[0], here)
        if isinstance(node, Variable):
            if node.shape is None or (not node.name and hasattr(value, "path")):
                self.describe_variable(node, value)
            for handle in handles[1:]:  # replicas are one variable to the user
                setattr(handle, TAG, node)
            return Requested(node, node.name, node.shape, is_variable=True, trainable=node.trainable)
        return Requested(node, _name(value), tuple(value.shape), is_variable=True, trainable=value.trainable)

    def describe_variable(self, node: Variable, variable: Any) -> None:
        inner = internals.tf_variable(variable)
        node.name, node.trainable = _name(variable), bool(inner.trainable)
        node.shape, node.smooth = _shape(inner), inner.dtype.as_datatype_enum in SMOOTH

    def _adopt(self, handle: Any) -> Variable:
        """A variable that is older than the recording."""
        node = Variable(VARIABLE, (), NO_FRAMES)
        setattr(handle, TAG, node)
        return node

    def _listen(self) -> _Callbacks:
        callbacks = internals.thread_op_callbacks()
        if self.on_op not in callbacks:
            callbacks.append(self.on_op)
        self._listening[threading.get_ident()] = callbacks
        return callbacks

    def _stop_listening(self) -> None:
        while self._listening:
            if self.on_op in (callbacks := self._listening.popitem()[1]):
                callbacks.remove(self.on_op)


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def sample(value: Any) -> float | None:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    if is_array(value):
        value = value.item(0) if value.size and value.dtype.kind in "fiub" else None
    return (
        float(value) if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63) else None
    )


def _shape(value: Any) -> Shape:
    return None if value.shape.rank is None else tuple(value.shape.as_list())


def _name(variable: Any) -> str:
    name = str(getattr(variable, "path", None) or variable.name).removesuffix(":0")
    return "" if name.lower().rstrip("0123456789_") == "variable" else name


def _was_passed(number: float | None, here: Here) -> bool:
    """Whether a number is among what the user handed to the library, and not a constant of the library's."""
    if number is None or here.callee is None:
        return False
    pending = list(here.callee.f_locals.values())
    for value in pending:
        if len(pending) > _MAX_ARGUMENTS * 4:
            return True
        if type(value) in (list, tuple, dict):
            pending += list(value.values() if isinstance(value, dict) else value)[:_MAX_ARGUMENTS]
        elif isinstance(value, int | float | np.generic | np.ndarray) and _is_close(number, sample(value)):
            return True
    return False


def _is_close(one: float, other: float | None) -> bool:
    return other is not None and abs(one - other) <= 1e-6 * abs(other)
