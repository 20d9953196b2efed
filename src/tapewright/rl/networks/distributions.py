"""What a network's outputs mean: which action is best, how to explore around it, and how likely each is.

Sampling happens in NumPy, from the run's one generator, so a checkpoint holds all random state.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from tapewright.rl.common import Array, Tensor
from tapewright.rl.interaction.masks import ILLEGAL

_HALF_LOG_TAU = 0.5 * math.log(2 * math.pi)


class Distribution(Protocol):
    """Actions have the shape (batch, dimensions). Outputs that a mask rules out are `ILLEGAL` already."""

    def mode(self, outputs: Any, xp: Any = np) -> Any: ...

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array: ...


@dataclass
class EpsilonGreedy:
    """Outputs are Q-values."""

    epsilon: float

    def mode(self, outputs: Any, xp: Any = np) -> Any:
        return xp.argmax(outputs, axis=1)[:, None]

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        explore, choice = rng.random((2, len(outputs), 1))
        counts = (outputs > ILLEGAL).cumsum(axis=1)
        legal = (counts > choice * counts[:, -1:]).argmax(axis=1, keepdims=True)
        return np.asarray(np.where(explore < self.epsilon, legal, self.mode(outputs)), np.int32)


@dataclass
class Noisy:
    """Outputs are the action itself."""

    std: Array

    def mode(self, outputs: Any, xp: Any = np) -> Any:
        return outputs

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        noisy: Array = outputs + self.std * rng.standard_normal(outputs.shape, np.float32)
        return noisy.clip(-1, 1)


@dataclass
class Categorical:
    """Outputs are the logits of each dimension's choices, side by side."""

    choices: tuple[int, ...]

    def mode(self, outputs: Any, xp: Any = np) -> Any:
        if len(self.choices) == 1:  # the usual case, which runs at every step
            return xp.argmax(outputs, axis=1)[:, None]
        best = [xp.argmax(logits, axis=1)[:, None] for logits in self.split(outputs)]
        return xp.concatenate(best, axis=1)

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        # The largest of logits plus Gumbel noise is distributed as their softmax.
        return np.asarray(self.mode(outputs + rng.gumbel(size=outputs.shape)), np.int32)

    def log_prob(self, outputs: Tensor, actions: Tensor) -> Tensor:
        taken = [tf.one_hot(actions[:, i], count) for i, count in enumerate(self.choices)]
        return tf.reduce_sum(self._log_probs(outputs) * tf.concat(taken, axis=1), axis=1)

    def entropy(self, outputs: Tensor) -> Tensor:
        log_probs = self._log_probs(outputs)
        return -tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=1)

    def _log_probs(self, outputs: Tensor) -> Tensor:
        return tf.concat([tf.nn.log_softmax(logits) for logits in self.split(outputs)], axis=1)

    def split(self, outputs: Any) -> list[Any]:
        return [outputs[:, start:end] for start, end in pairwise(accumulate(self.choices, initial=0))]


@dataclass
class Gaussian:
    """Outputs are the means followed by the log standard deviations."""

    size: int

    def mode(self, outputs: Any, xp: Any = np) -> Any:
        return outputs[:, : self.size]

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        mean, log_std = self.split(outputs, np)
        return np.asarray(mean + np.exp(log_std) * rng.standard_normal(mean.shape, np.float32))

    def log_prob(self, outputs: Tensor, actions: Tensor) -> Tensor:
        mean, log_std = self.split(outputs, tf)
        return _log_density((actions - mean) * tf.exp(-log_std), log_std)

    def entropy(self, outputs: Tensor) -> Tensor:
        return tf.reduce_sum(self.split(outputs, tf)[1] + _HALF_LOG_TAU + 0.5, axis=1)

    def split(self, outputs: Any, xp: Any) -> tuple[Any, Any]:
        # Beyond these bounds the exponential overflows long before it is of any use.
        return outputs[:, : self.size], xp.minimum(xp.maximum(outputs[:, self.size :], -20.0), 2.0)


@dataclass
class Joint:
    """Choices and continuous numbers side by side, in the outputs as in the actions."""

    discrete: Categorical
    continuous: Gaussian

    def mode(self, outputs: Any, xp: Any = np) -> Any:
        logits, rest = self._split(outputs)
        choices = xp.asarray(self.discrete.mode(logits, xp), np.float32)
        return xp.concatenate([choices, self.continuous.mode(rest)], axis=1)

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        logits, rest = self._split(outputs)
        parts = self.discrete.sample(logits, rng), self.continuous.sample(rest, rng)
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def log_prob(self, outputs: Tensor, actions: Tensor) -> Tensor:
        (logits, rest), count = self._split(outputs), len(self.discrete.choices)
        of_choices = self.discrete.log_prob(logits, tf.cast(actions[:, :count], tf.int32))
        return of_choices + self.continuous.log_prob(rest, actions[:, count:])

    def entropy(self, outputs: Tensor) -> Tensor:
        logits, rest = self._split(outputs)
        return self.discrete.entropy(logits) + self.continuous.entropy(rest)

    def _split(self, outputs: Any) -> tuple[Any, Any]:
        options = sum(self.discrete.choices)
        return outputs[:, :options], outputs[:, options:]


@dataclass
class SquashedGaussian:
    """The tanh of a Gaussian, which stays within the action's bounds."""

    inner: Gaussian

    def mode(self, outputs: Any, xp: Any = np) -> Any:
        return xp.tanh(self.inner.mode(outputs))

    def sample(self, outputs: Array, rng: np.random.Generator) -> Array:
        return np.asarray(np.tanh(self.inner.sample(outputs, rng)))

    def reparameterize(self, outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """A sample that gradients flow through, made from standard normal noise, and its log-probability."""
        mean, log_std = self.inner.split(outputs, tf)
        raw = mean + tf.exp(log_std) * noise
        log_slope = 2 * (math.log(2) - raw - tf.nn.softplus(-2 * raw))  # log(1 - tanh²), without overflow
        return tf.tanh(raw), _log_density(noise, log_std) - tf.reduce_sum(log_slope, axis=1)


def _log_density(standard: Tensor, log_std: Tensor) -> Tensor:
    return -tf.reduce_sum(0.5 * tf.square(standard) + log_std + _HALF_LOG_TAU, axis=1)
