"""The step that Keras 2 compiles for `fit` reads its batch itself. A copy is let out, for replays.

Only the iterator's results gain a reader, so nothing is fused or computed differently.
"""

from __future__ import annotations

from collections.abc import Sequence
from traceback import walk_stack
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals

_TAPS = "_tapewright_taps"


def tap(outputs: Sequence[Any], graph: Any) -> None:
    """`outputs` are an iterator's."""
    is_keras_2 = any(
        str(frame.f_globals.get("__name__")).startswith("tf_keras.") for frame, _ in walk_stack(None)
    )
    is_plain = not tf.distribute.has_strategy() and all(each.dtype.is_numpy_compatible for each in outputs)
    if is_keras_2 and is_plain and graph.name == "train_function" and not hasattr(graph, _TAPS):
        with tf.init_scope(), tf.device("CPU"):
            handles = [internals.new_variable(tf.zeros((), tensor.dtype)) for tensor in outputs]
        for handle, tensor in zip(handles, outputs, strict=True):
            tf.raw_ops.AssignVariableOp(resource=handle, value=tensor)
        setattr(graph, _TAPS, list(zip(outputs, handles, strict=True)))


def tapped(graph: Any) -> list[Any]:
    """The symbolic tensors."""
    return [tensor for tensor, _ in getattr(graph, _TAPS, ())]


def last_batch(graph: Any) -> list[Any]:
    """Their values on the last run."""
    taps = getattr(graph, _TAPS, ())
    return [internals.run_op("ReadVariableOp", [h], ("dtype", t.dtype.as_datatype_enum))[0] for t, h in taps]
