"""A cut inside a graph loop gives zeros and no error.

Symptom: zero
"""

import keras
import tensorflow as tf

keras.utils.set_random_seed(26)
doses = tf.Variable([1.2, 2.7, 0.4], name="doses")
optimizer = keras.optimizers.SGD(0.1)


def tablets(dose):
    return tf.math.ceil(dose * 2)  # expect: no-gradient-op


@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((tf.map_fn(tablets, doses * 1.0) - 2.0) ** 2)
    optimizer.apply_gradients([(tape.gradient(loss, doses), doses)])
    return loss


for _ in range(4):
    print(float(step()))
