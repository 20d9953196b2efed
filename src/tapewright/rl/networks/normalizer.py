"""Running statistics, and the scaling of observations on their way into a network."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tapewright.rl.common import Array, State, Tensor
from tapewright.rl.interaction.spaces import Observations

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
        self._unit = 1 / 255 if observations.pixels else 1.0
        self.moments = Moments(observations.shape if running else ())
        self.variables: list[tf.Variable] = []
        if running:
            starts = (np.full(observations.shape, start, np.float32) for start in (0, self._unit))
            self.variables = [tf.Variable(start, trainable=False) for start in starts]

    def __call__(self, observations: Tensor) -> Tensor:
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
        return lambda observations: np.minimum(np.maximum((observations - mean) * scale, -LIMIT), LIMIT)

    def observe(self, observations: Array) -> None:
        stride = observations.size // 4_000_000 | 1  # a sample of the images says as much as all of them
        self.moments.add(observations[::stride])
        # The floor keeps an input that has hardly moved yet from being blown up when it does.
        floor = 1.0 if self._unit != 1 else 1e-8
        mean, scale = self.variables
        mean.assign(self.moments.mean.astype(np.float32))
        scale.assign(((self.moments.variance + floor) ** -0.5).astype(np.float32))
