"""The step that older Keras compiles for `fit` reads its batch itself. A copy is let out, for replays.

Only the iterator's results gain a reader, so nothing is fused or computed differently.
"""

from __future__ import annotations

from collections.abc import Sequence
from traceback import walk_stack
from types import FrameType
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals

_STEPS = ("train_function", "one_step_on_iterator", "multi_step_on_iterator")
_TAPS = "_tapewright_taps"


def tap(outputs: Sequence[Any], graph: Any) -> None:
    """`outputs` are an iterator's."""
    is_of_keras = any(_is_fit(frame) for frame, _ in walk_stack(None))
    is_plain = not tf.distribute.has_strategy() and all(each.dtype.is_numpy_compatible for each in outputs)
    if is_of_keras and is_plain and graph.name in _STEPS and not hasattr(graph, _TAPS):
        with tf.init_scope(), tf.device("CPU"):
            handles = [internals.new_variable(tf.zeros((), tensor.dtype)) for tensor in outputs]
        for handle, tensor in zip(handles, outputs, strict=True):
            tf.raw_ops.AssignVariableOp(resource=handle, value=tensor)
        setattr(graph, _TAPS, list(zip(outputs, handles, strict=True)))


def _is_fit(frame: FrameType) -> bool:
    is_of_keras = str(frame.f_globals.get("__name__")).startswith(("keras.", "tf_keras."))
    return is_of_keras and frame.f_code.co_name in ("fit", "train_on_batch")


def tapped(graph: Any) -> list[Any]:
    """The symbolic tensors."""
    return [tensor for tensor, _ in getattr(graph, _TAPS, ())]


def last_batch(graph: Any) -> list[Any]:
    """Their values on the last run."""
    taps = getattr(graph, _TAPS, ())
    return [internals.run_op("ReadVariableOp", [h], ("dtype", t.dtype.as_datatype_enum))[0] for t, h in taps]
