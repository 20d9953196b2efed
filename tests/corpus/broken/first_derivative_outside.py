"""The first derivative is taken after the outer tape has closed.

Symptom: none
"""

import tensorflow as tf

x = tf.Variable(1.5, name="x")
with tf.GradientTape() as outer, tf.GradientTape() as inner:
    y = x**3
slope = inner.gradient(y, x)  # expect: outside-tape
print(float(outer.gradient(slope, x)))
