"""math.log turns one parameter into a Python float.

Symptom: some-none
"""

import math

import keras
import tensorflow as tf

keras.utils.set_random_seed(2)
waits = tf.random.gamma((40,), 2.0)
shape, rate = tf.Variable(1.0, name="shape"), tf.Variable(0.2, name="rate")
optimizer = keras.optimizers.SGD(0.01)
for _ in range(3):
    with tf.GradientTape() as tape:
        log_rate = math.log(rate)  # expect: host-escape
        loss = tf.reduce_mean((shape * tf.math.log(waits) + log_rate) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, [shape, rate]), [shape, rate]))
    print(float(loss))
