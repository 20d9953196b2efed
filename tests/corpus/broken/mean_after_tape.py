"""The loss is averaged after the tape has closed.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(32)
model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.1)


@tf.function
def step(x):
    with tf.GradientTape() as tape:
        errors = tf.square(model(x) - x[:, :1])
    loss = tf.reduce_mean(errors)  # expect: outside-tape
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    return loss


for x in tf.random.normal((3, 8, 3)):
    print(float(step(x)))
