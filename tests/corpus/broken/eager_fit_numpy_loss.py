"""run_eagerly silenced the first error, and the loss still leaves TensorFlow.

Symptom: none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(6)


def pinball(y_true, y_pred):
    miss = y_true.numpy() - y_pred.numpy()  # expect: host-escape
    return tf.constant(np.maximum(0.9 * miss, -0.1 * miss).mean())


model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
model.compile("adam", pinball, run_eagerly=True)
x = np.random.randn(16, 3).astype("float32")
print(model.fit(x, x[:, :1], batch_size=8, verbose=0).history)
