"""A median filter from NumPy in the middle of a model.

Symptom: some-none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(27)


class Median(layers.Layer):
    def call(self, x):
        middle = tf.numpy_function(lambda a: np.median(a, 1, keepdims=True), [x], tf.float32)  # expect: host-function
        return tf.reshape(middle, (-1, 1))


model = keras.Sequential([keras.Input((4,)), layers.Dense(5), Median(), layers.Dense(1)])
model.compile("sgd", "mse", jit_compile=False)
x = np.random.randn(16, 4)
print(model.fit(x, x[:, :1], batch_size=8, verbose=0).history)
