"""An external solver called through py_function.

Symptom: zero
"""

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(28)
stiffness = tf.Variable(2.0, name="stiffness")
optimizer = keras.optimizers.SGD(0.1)


def deflection(k):
    return np.linalg.solve(k.numpy() * np.eye(2, dtype="float32"), np.ones(2, "float32"))  # accept: host-function


@tf.function
def step():
    with tf.GradientTape() as tape:
        sag = tf.py_function(deflection, [stiffness * 1.0], tf.float32)  # expect: host-function
        loss = tf.reduce_sum((sag - 0.1) ** 2)
    optimizer.apply_gradients([(tape.gradient(loss, stiffness), stiffness)])
    return loss


for _ in range(4):
    print(float(step()))
