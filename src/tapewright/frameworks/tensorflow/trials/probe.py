"""Measure a program's losses and gradients, also inside compiled steps, where they have no value yet."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording.internals import PlainVariable


class Probe:
    """An observer for a `Session`."""

    def __init__(self) -> None:
        self.updates: list[list[str]] = []
        self._calls: list[tuple[Any, list[bool]]] = []

    def gradient(self, target: Any, sources: list[Any], gradients: list[Any]) -> None:
        norms = [0.0 if gradient is None else tf.norm(_real(gradient)) for gradient in gradients]
        row = tf.stack([total(target), *norms, 1.0])  # the last entry says that the call ran
        kept = row if tf.executing_eagerly() else _kept_from_first_run(row)
        self._calls.append((kept, [gradient is None for gradient in gradients]))

    def update(self, variables: list[Any]) -> None:
        self.updates.append([f"{getattr(v, 'path', v.name)} {tuple(v.shape)}" for v in variables])

    def measures(self) -> list[tuple[float | None, list[float | None]]]:
        """The loss and the gradients' norms of each call. The loss is None if the call never ran."""
        measured = []
        for kept, missing in self._calls:
            loss, *norms, ran = kept.numpy().tolist()
            present = [None if absent else norm for norm, absent in zip(norms, missing, strict=True)]
            measured.append((loss if ran else None, present))
        return measured


def total(target: Any) -> Any:
    return tf.add_n([tf.reduce_sum(_real(part)) for part in tf.nest.flatten(target)])


def _real(value: Any) -> Any:
    tensor = tf.convert_to_tensor(value.values if isinstance(value, tf.IndexedSlices) else value)
    return tf.cast(tf.reshape(tf.abs(tensor) if tensor.dtype.is_complex else tensor, [-1]), tf.float64)


def _kept_from_first_run(row: Any) -> Any:
    """In a variable, since XLA can call no Python. A norm that is later not finite turns into NaN."""
    with tf.init_scope():
        kept = PlainVariable(tf.zeros(row.shape, tf.float64), trainable=False)
    spoiled = tf.concat([[False], ~tf.math.is_finite(row[1:])], axis=0)
    later = tf.where(spoiled, tf.constant(math.nan, tf.float64), kept)
    kept.assign(tf.where(kept[-1] > 0, later, row))
    return kept
