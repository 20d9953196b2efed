"""Adam, with the averages of small weights side by side in one array.

It takes the same steps as Keras's. That one has two variables and three loops for every weight, and with a
small network it is their number, not the arithmetic, that a step and its compilation cost.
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
    def __init__(self, weights: Sequence[keras.Variable], epsilon: float) -> None:
        self._epsilon = epsilon
        self._steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        groups: dict[Any, dict[int, keras.Variable]] = {}
        for index, weight in enumerate(weights):
            small = prod(weight.shape) <= LARGEST_POOLED
            groups.setdefault(weight.dtype if small else index, {})[index] = weight
        self._pools = [_Pool(group) for group in groups.values()]
        averages = {index: pair for pool in self._pools for index, pair in pool.averages().items()}
        self.variables = [self._steps, *(each for i in sorted(averages) for each in averages[i])]
        """As checkpoints hold them, whatever the pools: after the count of steps, a pair for each weight."""

    def step(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        steps = tf.cast(self._steps.assign_add(1), tf.float32)
        unbiased = rate * tf.sqrt(1 - VELOCITY_DECAY**steps) / (1 - MOMENTUM_DECAY**steps)
        for pool in self._pools:
            pool.step(gradients, unbiased, self._epsilon)


class _Pool:
    """Weights of one dtype, each under the index of its gradient."""

    def __init__(self, weights: dict[int, keras.Variable]) -> None:
        self._weights = weights
        self._sizes = [prod(weight.shape) for weight in weights.values()]
        zeros = tf.zeros(sum(self._sizes), next(iter(weights.values())).dtype)
        self._momentum, self._velocity = (tf.Variable(zeros, trainable=False) for _ in range(2))

    def averages(self) -> dict[int, list[_Stretch]]:
        starts = accumulate(self._sizes[:-1], initial=0)
        return {
            index: [_Stretch(whole, start, tuple(weight.shape)) for whole in (self._momentum, self._velocity)]
            for (index, weight), start in zip(self._weights.items(), starts, strict=True)
        }

    def step(self, gradients: Sequence[Tensor], rate: Tensor, epsilon: float) -> None:
        gradient = tf.concat([tf.reshape(gradients[index], [-1]) for index in self._weights], axis=0)
        momentum = self._momentum.assign_add((gradient - self._momentum) * (1 - MOMENTUM_DECAY))
        velocity = self._velocity.assign_add((tf.square(gradient) - self._velocity) * (1 - VELOCITY_DECAY))
        changes = momentum * tf.cast(rate, gradient.dtype) / (tf.sqrt(velocity) + epsilon)
        for weight, change in zip(self._weights.values(), tf.split(changes, self._sizes), strict=True):
            weight.value.assign_sub(tf.reshape(change, weight.shape))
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
