"""Take the real gradient of one call for one of its arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.library.table import OWN, Effect, Result
from tools.library_tables.samples import Floats

Call = Callable[[dict[str, Any]], Any]
_NOISE = 1e-6


class RefusedError(Exception):
    """The function does not take these arguments, or gives no numbers."""


def outputs(call: Call, arguments: dict[str, Any]) -> Any:
    values = {
        name: value.make(tf.constant(value.numbers)) if isinstance(value, Floats) else value
        for name, value in arguments.items()
    }
    try:
        result = call(values)
    except Exception as error:  # the libraries refuse an argument with errors of every kind
        raise RefusedError from error
    if not _numbers(result):
        raise RefusedError
    return result


def _numbers(result: Any) -> list[Any]:
    parts = [getattr(part, "values", part) for part in tf.nest.flatten(result)]  # of a sparse tensor
    tensors = [part for part in parts if isinstance(part, tf.Tensor) and part.dtype != tf.string]
    arrays = [
        part for part in parts if isinstance(part, np.ndarray | np.generic) and part.dtype.kind in "fcib"
    ]
    return [part for part in tensors if part.dtype.is_numeric or part.dtype.is_bool] or arrays


def _is_smooth(part: Any) -> bool:
    return tf.is_tensor(part) and (part.dtype.is_floating or part.dtype.is_complex)


def kind_of(result: Any) -> Result:
    parts = _numbers(result)
    if not tf.is_tensor(parts[0]):
        return Result.HOST
    if tf.nest.is_nested(result):
        return Result.SEVERAL
    if not _is_smooth(parts[0]):
        return Result.DISCRETE
    return Result.COMPLEX if parts[0].dtype.is_complex else Result.TENSOR


def effect(call: Call, arguments: dict[str, Any], name: str, *, as_variable: bool = False) -> Effect:
    """A cut is claimed only if no point gives a gradient, and the result does differ between the points."""
    sample: Floats = arguments[name]
    numbers = sample.numbers
    moved = [1 - numbers, numbers * 7.3, 0.1 - numbers * 5]
    if name.startswith(OWN):  # outside its range, a sampler may never end
        moved = [np.flip(numbers), numbers * 0.2]
    points = [np.float32(each) for each in (numbers, *moved)]
    gradients, usable = [], []
    for point in points:
        source = tf.Variable(point) if as_variable else tf.constant(point)
        try:
            gradient = _gradient(call, arguments, name, source)
        except RefusedError:
            if usable:
                continue
            raise
        if gradient is not None and (np.abs(gradient) > _NOISE).any():
            return Effect.PASSES
        gradients.append(gradient)
        usable.append(point)
    if any(each is not None and not np.isfinite(each).all() for each in gradients[:1]):
        return Effect.UNMEASURED
    if not _varies(call, [{**arguments, name: sample._replace(numbers=point)} for point in usable]):
        return Effect.UNUSED if len(usable) > 1 and gradients[0] is None else Effect.UNMEASURED
    if all(each is None for each in gradients):
        return Effect.NONE
    return Effect.ZEROS if not any(np.any(each) for each in gradients) else Effect.UNMEASURED


def _gradient(call: Call, arguments: dict[str, Any], name: str, source: Any) -> np.ndarray | None:
    with tf.GradientTape() as tape:
        tape.watch(source)
        result = outputs(call, {**arguments, name: arguments[name].make(source)})
        totals = [_total(part) for part in _numbers(result) if _is_smooth(part)]
    try:
        gradient = tape.gradient(totals, source) if totals else None
    except LookupError:  # no gradient is registered for one of the operations
        return None
    except Exception as error:
        raise RefusedError from error
    return None if gradient is None else tf.convert_to_tensor(gradient).numpy()


def _total(tensor: Any) -> Any:
    """With uneven weights, since the plain sum of a softmax is a constant."""
    if tensor.dtype.is_complex:
        tensor = tf.math.real(tensor) + 0.6 * tf.math.imag(tensor)
    weights = np.cos(np.arange(tensor.shape.num_elements())).reshape(tensor.shape)
    return tf.reduce_sum(tensor * tf.constant(weights, tensor.dtype))


def _varies(call: Call, calls: list[dict[str, Any]]) -> bool:
    def values(arguments: dict[str, Any], *, seeded: bool) -> list[np.ndarray]:
        if seeded:  # slow, since it empties TensorFlow's cache of kernels
            keras.utils.set_random_seed(0)
        return [np.asarray(part) for part in _numbers(outputs(call, arguments))]

    is_random = _differ([values(calls[0], seeded=False) for _ in range(2)])
    return _differ([values(arguments, seeded=is_random) for arguments in calls])


def _differ(results: list[list[np.ndarray]]) -> bool:
    pairs = (pair for other in results[1:] for pair in zip(results[0], other, strict=False))
    return not all(np.array_equal(one, other, equal_nan=True) for one, other in pairs)
