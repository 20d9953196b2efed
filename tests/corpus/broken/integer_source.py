"""The point at which to differentiate is written without a decimal point.

Symptom: none
"""

import tensorflow as tf

x = tf.constant([1, 2, 3])  # expect: integer-cast
with tf.GradientTape() as tape:
    tape.watch(x)  # accept: integer-cast
    y = tf.reduce_sum(tf.cast(x, tf.float32) ** 2)
print(tape.gradient(y, x).numpy())
