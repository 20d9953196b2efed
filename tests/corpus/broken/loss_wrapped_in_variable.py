"""The loss is wrapped in tf.Variable to "make it a tensor".

Symptom: none
"""

import keras
import tensorflow as tf

keras.utils.set_random_seed(11)
slope, intercept = tf.Variable(0.0), tf.Variable(0.0)
x, optimizer = tf.random.normal((16,)), keras.optimizers.SGD(0.1)
for _ in range(3):
    with tf.GradientTape() as tape:
        squares = (slope * x + intercept - (2 * x + 1)) ** 2
        loss = tf.Variable(tf.reduce_mean(squares), dtype=tf.float32)  # expect: variable-copy
    optimizer.apply_gradients(zip(tape.gradient(loss, [slope, intercept]), [slope, intercept]))
    print(loss.numpy())
