"""Running statistics, and the scaling of observations on their way into a network."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.rl.common import Array, State, Tensor
from tapewright.rl.interaction.observations import Mixed, Observations

LIMIT = 10.0
"""Normalised values are clipped to this many standard deviations."""


class Moments:
    """The mean and variance of everything seen so far."""

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self.count, self.mean, self.variance = 0, np.zeros(shape), np.ones(shape)

    def add(self, batch: Array) -> None:
        self.count += len(batch)
        share, shift = len(batch) / self.count, batch.mean(axis=0, dtype=np.float64) - self.mean
        self.mean = self.mean + share * shift
        spread = batch.var(axis=0, dtype=np.float64)
        self.variance = (1 - share) * (self.variance + share * shift**2) + share * spread

    def state(self) -> State:
        return {"count": self.count, "mean": self.mean, "variance": self.variance}

    def restore(self, state: State) -> None:
        self.count, self.mean, self.variance = state["count"], state["mean"], state["variance"]


class Normalizer:
    """Turns encoded observations into floats: pixels from 0 to 1, or anything to mean 0 and variance 1.

    It runs inside the networks' graphs. So rollouts and replay hold raw bytes, and never go stale.
    """

    def __init__(self, observations: Observations, running: bool) -> None:
        self.observations, self.unpacks = observations, isinstance(observations, Mixed)
        self._unit = 1 / 255 if observations.pixels else 1.0
        # The floor keeps an input that has hardly moved yet from being blown up when it does.
        self._floor = 1.0 if observations.pixels else 1e-8
        self._measured: Any = ~observations.is_pixel if isinstance(observations, Mixed) else ...
        """Pixels beside other numbers need no more than to run from 0 to 1."""
        self.moments = Moments(np.zeros(observations.input_shape)[self._measured].shape if running else ())
        self.variables: list[tf.Variable] = []
        if running:
            starts = (np.full(observations.input_shape, start, np.float32) for start in (0, self._unit))
            self.variables = [tf.Variable(start, trainable=False) for start in starts]

    def __call__(self, observations: Tensor) -> Tensor:
        if isinstance(self.observations, Mixed) and observations.dtype == tf.uint8:
            observations = _unpacked(self.observations, observations)
        floats = tf.cast(observations, tf.float32)
        if not self.variables:
            return floats if self._unit == 1 else floats * self._unit
        mean, scale = self.variables
        return tf.clip_by_value((floats - mean) * scale, -LIMIT, LIMIT)

    def in_numpy(self, read: Callable[[tf.Variable], Array]) -> Callable[[Array], Array]:
        """The same function, with the statistics that `read` gives."""
        if not self.variables:
            return lambda observations: np.multiply(observations, self._unit, dtype=np.float32)
        mean, scale = map(read, self.variables)

        def normalize(observations: Array) -> Array:
            values: Array = observations.astype(np.float32)
            values -= mean  # in place: for images, a new array costs more than the arithmetic
            values *= scale
            return values.clip(-LIMIT, LIMIT, out=values)

        return normalize

    def observe(self, observations: Array) -> None:
        if isinstance(self.observations, Mixed):
            observations = self.observations.other_numbers(observations)
        stride = observations.size // 1_000_000 | 1  # a sample of the images says as much as all of them
        self.moments.add(observations[::stride])
        statistics = self.moments.mean, (self.moments.variance + self._floor) ** -0.5
        for variable, values, start in zip(self.variables, statistics, (0, 1), strict=True):
            whole = np.full(variable.shape, start, np.float32)
            whole[self._measured] = values
            variable.assign(whole)

    def carry_on(self, count: int) -> None:
        """From variables that another run has left, after so many observations."""
        if self.variables:
            mean, scale = (each.numpy()[self._measured].astype(np.float64) for each in self.variables)
            variance = np.maximum(scale**-2 - self._floor, 0)
            self.moments.restore({"count": count, "mean": mean, "variance": variance})


def _unpacked(mixed: Mixed, rows: Tensor) -> Tensor:
    floats = [
        tf.cast(each, tf.float32) / 255.0
        if part.images
        else tf.bitcast(tf.reshape(each, (-1, size, 4)), tf.float32)
        for part, size, each in zip(mixed.parts, mixed.sizes, tf.split(rows, mixed.widths, 1), strict=True)
    ]
    return tf.concat(floats, axis=1)
