"""Find out which inputs of a `tf.py_function` its body differentiates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.record.values import ARGUMENT, Value


@dataclass
class _PyFunction:
    """A `py_function` has a gradient only if its body keeps to TensorFlow, which shows when it runs."""

    results: list[Value] = field(default_factory=list)
    lost_inputs: frozenset[int] | None = None

    def mark(self) -> None:
        for node in self.results if self.lost_inputs else ():
            node.cut, node.cut_inputs = "host-function", self.lost_inputs


def install(recorder: Recorder) -> None:
    def made(original: Callable[..., None], function: Any, *args: Any, **kwargs: Any) -> None:
        original(function, *args, **kwargs)
        if not internals.is_py_function_gradient(function):
            function.__dict__[TAG] = recorder.thread.py_function = _PyFunction()

    def runs(original: Callable[..., Any], function: Any, device: Any, arguments: Any) -> Any:
        record: _PyFunction | None = getattr(function, TAG, None)
        if record is None:
            return recorder.muting(original, function, device, arguments)
        was_muted = recorder.thread.muted
        recorder.set_muted(False)  # it may run on the thread that called the graph
        try:
            inputs = recorder.quietly(_fresh_arguments, recorder, arguments)
            results = original(function, device, arguments)
            if inputs is not None and record.lost_inputs is None:
                recorder.quietly(_find_lost_inputs, record, inputs, results)
            return results
        finally:
            recorder.set_muted(was_muted)

    recorder.patches.wrap(*internals.PY_FUNCTION_MADE, made)
    recorder.patches.wrap(*internals.PY_FUNCTION_RUNS, runs)


def record_op(recorder: Recorder, outputs: Sequence[Any]) -> None:
    if record := recorder.thread.py_function:
        record.results = [getattr(tensor, TAG) for tensor in outputs]
        record.mark()
        recorder.thread.py_function = None


def _fresh_arguments(recorder: Recorder, arguments: Sequence[Any]) -> list[Value]:
    here = recorder.here()
    return [recorder.add(Value(ARGUMENT, (), here.stack), here, None, tensor) for tensor in arguments]


def _find_lost_inputs(record: _PyFunction, inputs: list[Value], results: Any) -> None:
    pending = [node for tensor in tf.nest.flatten(results) if (node := getattr(tensor, TAG, None))]
    reached = set(pending)
    while pending:
        node = pending.pop()
        parents = {parent for index, parent in enumerate(node.parents) if not node.cut_from(index)} - reached
        reached |= parents
        pending += parents
    record.lost_inputs = frozenset(index for index, node in enumerate(inputs) if node not in reached)
    record.mark()
