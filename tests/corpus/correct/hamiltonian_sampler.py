"""Leapfrog steps that restart from NumPy each time, with a float64 source."""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(46)


def energy_and_slope(position):
    point = tf.constant(position)
    with tf.GradientTape() as tape:
        tape.watch(point)
        energy = tf.reduce_sum(point**2) / 2 + tf.cast(tf.cast(point[0], tf.float32) ** 4, tf.float64)
    return energy.numpy(), tape.gradient(energy, point).numpy()


position = rng.normal(size=2)
for _ in range(3):
    momentum = rng.normal(size=2)
    for _ in range(3):
        energy, slope = energy_and_slope(position)
        momentum -= 0.1 * slope
        position = position + 0.1 * momentum
    print(float(energy))
