"""Adam, with the averages of small weights side by side in one array.

Keras's has two variables and three loops for every weight, and with a small network it is their number, not
the arithmetic, that a step and its compilation cost.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tapewright.rl.common import Array, Tensor

MOMENTUM_DECAY, VELOCITY_DECAY = 0.9, 0.999
LARGEST_POOLED = 20_000
"""Numbers in a weight. For a larger one, copying its gradient into a pool costs more than it saves."""


class Adam:
    def __init__(self, weights: Sequence[keras.Variable], epsilon: float, max_norm: float = 0.0) -> None:
        """Gradients are clipped together to `max_norm`, unless that is 0."""
        self._epsilon, self._max_norm, self._count = epsilon, max_norm, len(weights)
        self._steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        groups: dict[Any, dict[int, keras.Variable]] = {}
        for index, weight in enumerate(weights):
            small = prod(weight.shape) <= LARGEST_POOLED
            groups.setdefault(weight.dtype if small else index, {})[index] = weight
        self._pools = [_Pool(group) for group in groups.values()]
        averages = {index: pair for pool in self._pools for index, pair in pool.averages().items()}
        self.variables = [self._steps, *(each for i in sorted(averages) for each in averages[i])]
        """As checkpoints hold them, whatever the pools: after the count of steps, a pair for each weight."""

    def step(self, gradients: Sequence[Tensor], rate: Tensor) -> Tensor:
        """Returns the norm of all the gradients, before clipping."""
        pooled = [pool.gather(gradients) for pool in self._pools]
        # Not `add_n`, which in a plain graph adds in an order that depends on its threads' timing.
        norm = tf.sqrt(tf.reduce_sum([tf.cast(tf.reduce_sum(each * each), tf.float32) for each in pooled]))
        if self._max_norm:
            shrink = self._max_norm / tf.maximum(norm, self._max_norm)
            pooled = [each * tf.cast(shrink, each.dtype) for each in pooled]
        steps = tf.cast(self._steps.assign_add(1), tf.float32)
        unbiased = rate * tf.sqrt(1 - VELOCITY_DECAY**steps) / (1 - MOMENTUM_DECAY**steps)
        for pool, gradient in zip(self._pools, pooled, strict=True):
            pool.step(gradient, unbiased, self._epsilon)
        return norm

    def latest_gradients(self) -> list[Array]:
        """Of each weight, flat and before clipping."""
        found = {index: each for pool in self._pools for index, each in pool.latest_gradients().items()}
        return [found[index] for index in range(self._count)]


class _Pool:
    """Weights of one dtype, each under the index of its gradient."""

    def __init__(self, weights: dict[int, keras.Variable]) -> None:
        self._weights = weights
        self._sizes = [prod(weight.shape) for weight in weights.values()]
        self._starts = list(accumulate(self._sizes[:-1], initial=0))
        zeros = tf.zeros(sum(self._sizes), next(iter(weights.values())).dtype)
        self._gradient, self._momentum, self._velocity = (
            tf.Variable(zeros, trainable=False) for _ in range(3)
        )

    def averages(self) -> dict[int, list[_Stretch]]:
        return {
            index: [_Stretch(whole, start, tuple(weight.shape)) for whole in (self._momentum, self._velocity)]
            for (index, weight), start in zip(self._weights.items(), self._starts, strict=True)
        }

    def gather(self, gradients: Sequence[Tensor]) -> Tensor:
        gradient = tf.concat([tf.reshape(gradients[index], [-1]) for index in self._weights], axis=0)
        self._gradient.assign(gradient, read_value=False)
        return gradient

    def latest_gradients(self) -> dict[int, Array]:
        return dict(zip(self._weights, np.split(self._gradient.numpy(), self._starts[1:]), strict=True))

    def step(self, gradient: Tensor, rate: Tensor, epsilon: float) -> None:
        momentum = self._momentum.assign_add((gradient - self._momentum) * (1 - MOMENTUM_DECAY))
        velocity = self._velocity.assign_add((tf.square(gradient) - self._velocity) * (1 - VELOCITY_DECAY))
        changes = momentum * tf.cast(rate, gradient.dtype) / (tf.sqrt(velocity) + epsilon)
        for weight, change in zip(self._weights.values(), tf.split(changes, self._sizes), strict=True):
            weight.value.assign_sub(tf.reshape(change, weight.shape), read_value=False)
            if weight.constraint is not None:
                weight.assign(weight.constraint(weight))


@dataclass
class _Stretch:
    """A part of a flat variable, which is saved and restored as if it were a variable of this shape."""

    whole: tf.Variable
    start: int
    shape: tuple[int, ...]

    def numpy(self) -> Array:
        values: Array = self._slice.numpy().reshape(self.shape)
        return values

    def assign(self, values: Array) -> None:
        self._slice.assign(np.ravel(values))

    @property
    def _slice(self) -> Any:
        return self.whole[self.start : self.start + prod(self.shape)]
