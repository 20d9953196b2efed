"""Look at gradients themselves: their values, and what each operation of a backward pass does to them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.graph import Array
from tapewright.record.values import Value

_OPAQUE = (tf.variant, tf.resource)


@dataclass
class BackwardPass:
    """What one pass has shown. The fields are explained in `GradientEvent`."""

    looks_for_zeros: bool
    refused: set[tuple[str, int, int]] = field(default_factory=set)
    zeroed: set[tuple[str, int, Value]] = field(default_factory=set)

    def note(self, op: str, result: Any, inputs: Any, outputs: Any, upstream: Any, skipped: Any) -> None:
        gradients = result if isinstance(result, list | tuple) else [result]
        for index, gradient in enumerate(gradients):
            if skipped and index in skipped:
                continue
            if gradient is None:
                self.refused.add((op, index, len(gradients)))
            elif self.looks_for_zeros and not _is_nonzero(gradient) and any(map(_is_nonzero, upstream)):
                tensors = outputs or inputs or ()
                self.zeroed.update((op, index, node) for t in tensors if (node := getattr(t, TAG, None)))


def install(recorder: Recorder) -> None:
    def backward(original: Callable[..., Any], op: str, *args: Any) -> Any:
        gradients = original(op, *args)
        if (seen := recorder.thread.backward) is not None:
            recorder.dispatcher.guarded(seen.note, op, gradients, *args[2:6])
        return gradients

    recorder.patches.enter_context(internals.watching_backward(backward))


def are_all_zero(gradients: list[Any], target: Any) -> bool | None:
    """None while the target is zero too, as a loss is when there is nothing left to learn."""
    if any(_is_nonzero(gradient) for gradient in reversed(gradients)):  # the last is usually a small bias
        return False
    return True if any(map(_is_nonzero, tf.nest.flatten(target))) else None


def norm(gradient: Any) -> float | None:
    if not isinstance(gradient, tf.Tensor) or gradient.dtype in _OPAQUE:
        return None
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(np.abs(internals.read(gradient)).astype(np.float64).ravel()))


def _is_nonzero(value: Any) -> bool:
    value = getattr(value, "values", value)
    if type(value) is not internals.EagerTensor:
        return value is not None
    return value.dtype in _OPAQUE or bool(np.any(internals.read(value)))


def numbers(tensor: Any) -> Array | None:
    is_plain = type(tensor) is internals.EagerTensor and tensor.dtype not in (*_OPAQUE, tf.string)
    return np.asarray(internals.read(tensor)) if is_plain else None
