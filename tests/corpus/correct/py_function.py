"""py_function with TensorFlow inside, and numpy_function for the data and for a matching."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(38)
points = tf.Variable(tf.random.normal((4, 2)))


def robust(error):
    return tf.reduce_mean(tf.abs(error) if float(tf.reduce_max(error)) > 1 else error**2)


def match(a, b):
    return np.argmin(((a[:, None] - b) ** 2).sum(-1), axis=1)


@tf.function
def step(goal):
    with tf.GradientTape() as tape:
        partner = tf.gather(goal, tf.numpy_function(match, [points, goal], tf.int64))
        loss = tf.py_function(robust, [points - partner], tf.float32)
    points.assign_sub(0.5 * tape.gradient(loss, points))
    return loss


goals = tf.data.Dataset.from_tensor_slices(tf.random.normal((3, 4, 2)))
for goal in goals.map(lambda g: tf.ensure_shape(tf.numpy_function(np.tanh, [g], tf.float32), (4, 2))):
    print(float(step(goal)))
