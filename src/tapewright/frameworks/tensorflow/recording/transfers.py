"""Record values that leave TensorFlow, and values that come in."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.buffer_slot import watching_buffers
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder, sample
from tapewright.record.values import ESCAPE, Transfer, Value


def install_escapes(recorder: Recorder) -> None:
    def to_numpy(original: Callable[..., Any], tensor: Any) -> Any:
        value = original(tensor)
        recorder.quietly(_escape, recorder, tensor, value)
        return value

    recorder.patches.wrap(*internals.TENSOR_TO_NUMPY, to_numpy)


def install_buffer_escapes(recorder: Recorder) -> None:
    def on_read(tensor: Any) -> None:
        recorder.quietly(lambda: _escape(recorder, tensor, internals.read(tensor)))

    recorder.patches.enter_context(watching_buffers(internals.EagerTensor, on_read))


def install_entries(recorder: Recorder) -> None:
    def enter(value: Any, tensor: Any) -> None:
        if not isinstance(value, tf.Tensor):
            recorder.entry(value, tensor, recorder.here(), internals.current_graph())

    def to_tensor(original: Callable[..., Any], value: Any, *args: Any, **kwargs: Any) -> Any:
        if recorder.thread.muted:
            return original(value, *args, **kwargs)
        tensor = original(value, *args, **kwargs)
        recorder.quietly(enter, value, tensor)
        return tensor

    recorder.patches.wrap(*internals.VALUE_TO_TENSOR, to_tensor)


def install_numpy_functions(recorder: Recorder) -> None:
    def record(inputs: Iterable[Any], results: Any) -> None:
        here, graph = recorder.here(), internals.current_graph()
        parents = tuple(recorder.node_of(value, here) for value in inputs)
        for tensor in tf.nest.flatten(results):
            if isinstance(tensor, tf.Tensor):
                # Run eagerly, its result is an entry, behind which lie the variables that its body used.
                entry = [node] if isinstance(node := getattr(tensor, TAG, None), Transfer) else []
                result = Value("PyFunc", (*parents, *entry), here.stack, cut="host-function")
                recorder.add(result, here, graph, tensor)

    def numpy_function(original: Callable[..., Any], func: Any, inp: Any, *args: Any, **kwargs: Any) -> Any:
        results = original(func, inp, *args, **kwargs)
        recorder.quietly(record, inp, results)
        return results

    recorder.patches.wrap(*internals.NUMPY_FUNCTION, numpy_function)


def add_escape(recorder: Recorder, parents: tuple[Value, ...], value: Any, rule: str) -> None:
    here = recorder.here()
    escape = Transfer(
        ESCAPE, parents, here.stack, getattr(value, "shape", None), cut=rule, sample=sample(value)
    )
    escape.tapes, escape.smooth = recorder.thread.tapes, any(parent.smooth for parent in parents)
    escape.layer = here.layer
    recorder.history.add_escape(escape)
    recorder.history.gives_tensor[here.stack] = False


def _escape(recorder: Recorder, tensor: Any, value: Any) -> None:
    node: Value | None = getattr(tensor, TAG, None)
    if node is not None and not recorder.thread.predicting:
        add_escape(recorder, (node,), value, "host-escape")
