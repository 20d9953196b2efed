"""The few layers that the library adds to a network."""

from __future__ import annotations

import math

import keras
import tensorflow as tf

from tapewright.rl.common import Tensor


class Dueling(keras.layers.Layer):  # type: ignore[misc]
    """Q-values from a state's value, in the first column, and each action's advantage, in the rest."""

    def call(self, columns: Tensor) -> Tensor:
        value, advantages = columns[:, :1], columns[:, 1:]
        return value + advantages - tf.reduce_mean(advantages, axis=1, keepdims=True)


class Spread(keras.layers.Layer):  # type: ignore[misc]
    """Appends to a Gaussian's means a learned log standard deviation that is the same in every state."""

    def __init__(self, size: int, std: float) -> None:
        super().__init__(name="spread")
        self.size = size
        self.log_std = self.add_weight(
            name="log_std", shape=(size,), initializer=keras.initializers.Constant(math.log(std))
        )

    def call(self, means: Tensor) -> Tensor:
        return tf.concat([means, tf.zeros_like(means[:, : self.size]) + self.log_std], axis=1)


class Logits(keras.layers.Layer):  # type: ignore[misc]
    """Undoes the softmax at the end of a user's policy."""

    def call(self, probabilities: Tensor) -> Tensor:
        return tf.math.log(probabilities + 1e-12)


class Unsquash(keras.layers.Layer):  # type: ignore[misc]
    """Undoes the tanh at the end of a user's actor, so that noise can be added before it."""

    def call(self, actions: Tensor) -> Tensor:
        return tf.atanh(actions * (1 - 1e-6))


class Temperature(keras.layers.Layer):  # type: ignore[misc]
    """One learned positive number, kept as its logarithm."""

    def __init__(self, value: float) -> None:
        super().__init__(name="alpha")
        self.log = self.add_weight(
            name="log", shape=(), initializer=keras.initializers.Constant(math.log(value))
        )


class Norm(keras.layers.LayerNormalization):  # type: ignore[misc]
    """Over the last axis, in half as many operations to trace and compile as Keras takes."""

    def call(self, values: Tensor) -> Tensor:
        centred = values - tf.reduce_mean(values, axis=-1, keepdims=True)
        variance = tf.reduce_mean(centred * centred, axis=-1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self.epsilon) * self.gamma + self.beta
