"""Predictions are cast to the labels' integer type.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(15)
model = keras.Sequential([keras.Input((3,)), layers.Dense(1, "softplus")])
optimizer = keras.optimizers.SGD(0.05)


@tf.function
def step(x, visitors):
    with tf.GradientTape() as tape:
        expected = tf.cast(model(x), tf.int32)  # expect: integer-cast
        loss = keras.losses.MeanAbsoluteError()(visitors, expected)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    return loss


print(float(step(tf.random.normal((8, 3)), tf.random.uniform((8, 1), 0, 9, tf.int32))))
