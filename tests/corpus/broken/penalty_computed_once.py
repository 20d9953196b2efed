"""An orthogonality penalty computed before the loop.

Symptom: silent
"""

import keras
import tensorflow as tf

keras.utils.set_random_seed(34)
w = tf.Variable(tf.random.normal((4, 2)), name="w")
optimizer = keras.optimizers.SGD(0.02)
penalty = tf.reduce_sum((tf.transpose(w) @ w - tf.eye(2)) ** 2)  # expect: outside-tape
for x in tf.random.normal((3, 8, 4)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ w - x[:, :2]) ** 2) + 0.1 * penalty
    optimizer.apply_gradients([(tape.gradient(loss, w), w)])
    print(float(loss))
