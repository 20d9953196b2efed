"""while_loop, map_fn, cond and a TensorArray between the variables and the loss."""

import tensorflow as tf

tf.random.set_seed(31)
decay, gain, offset = tf.Variable(0.5), tf.Variable(1.0), tf.Variable(0.1)


@tf.function
def step(signal):
    with tf.GradientTape() as tape:
        scaled = tf.map_fn(lambda v: gain * v, signal)
        levels, level = tf.TensorArray(tf.float32, size=5), 0.0
        for i in tf.range(5):
            level = decay * level + scaled[i]
            levels = levels.write(i, level)
        _, shift = tf.while_loop(lambda n, s: n < 2, lambda n, s: (n + 1, s + offset), (0, 0.0))
        error = tf.reduce_mean((levels.stack() + shift - tf.cumsum(signal)) ** 2)
        loss = tf.cond(error > 1.0, lambda: tf.sqrt(error), lambda: error)
    for v, g in zip((decay, gain, offset), tape.gradient(loss, [decay, gain, offset])):
        v.assign_sub(0.05 * g)
    return loss


for signal in tf.random.normal((4, 5)):
    print(float(step(signal)))
