"""A sparsity penalty that counts.

Symptom: silent
"""

import keras
import tensorflow as tf

keras.utils.set_random_seed(20)
w = tf.Variable(tf.random.normal((6, 1)), name="w")
optimizer = keras.optimizers.SGD(0.05)


@tf.function
def step(x):
    with tf.GradientTape() as tape:
        active = tf.reduce_sum(tf.cast(tf.abs(w) > 0.05, tf.float32))  # expect: no-gradient-op
        loss = tf.reduce_mean((x @ w - x[:, :1]) ** 2) + 0.1 * active
    optimizer.apply_gradients([(tape.gradient(loss, w), w)])
    return loss


for x in tf.random.normal((3, 8, 6)):
    print(float(step(x)))
