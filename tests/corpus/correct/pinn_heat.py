"""A physics-informed network for the heat equation, with derivatives taken inside their tape."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(19)
net = keras.Sequential([keras.Input((2,)), layers.Dense(8, "tanh"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.01)


def residual(x, t):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, t])
        u = net(tf.concat([x, t], 1))
        u_x = tape.gradient(u, x)
    return tape.gradient(u, t) - 0.1 * tape.gradient(u_x, x)


@tf.function
def step(x, t):
    with tf.GradientTape() as tape:
        start = net(tf.concat([x, tf.zeros_like(t)], 1)) - tf.sin(np.pi * x)
        loss = tf.reduce_mean(residual(x, t) ** 2) + tf.reduce_mean(start**2)
    optimizer.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))
    return loss


for _ in range(4):
    print(float(step(tf.random.uniform((16, 1)), tf.random.uniform((16, 1)))))
