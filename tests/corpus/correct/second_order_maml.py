"""MAML through the inner update, with plain tensors as fast weights."""

import tensorflow as tf

tf.random.set_seed(16)
theta = [tf.Variable(tf.random.normal(shape)) for shape in [(1, 6), (6,), (6, 1)]]


def error(weights, x):
    return tf.reduce_mean((tf.tanh(x @ weights[0] + weights[1]) @ weights[2] - tf.sin(x)) ** 2)


for _ in range(3):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            support_loss = error(theta, tf.random.normal((8, 1)))
        fast = [w - 0.05 * g for w, g in zip(theta, inner.gradient(support_loss, theta))]
        query_loss = error(fast, tf.random.normal((8, 1)))
    for w, g in zip(theta, outer.gradient(query_loss, theta)):
        w.assign_sub(0.01 * g)
    print(float(query_loss))
