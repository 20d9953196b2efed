"""A NumPy forward pass and a rounding step, each with a gradient of its own."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(37)
w = tf.Variable(tf.random.normal((3, 1)))


@tf.custom_gradient
def simulator(x):
    value = np.sinh(x.numpy())
    return tf.constant(value), lambda upstream: upstream * np.cosh(x.numpy())


@tf.custom_gradient
def snap(x, levels):
    return tf.round(x * levels) / levels, lambda upstream: (upstream, None)


for x in 0.3 * tf.random.normal((4, 8, 3)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((snap(simulator(x @ w), 16.0) - x[:, :1]) ** 2)
    w.assign_sub(0.5 * tape.gradient(loss, w))
    print(float(loss))
