"""The error is summed up with NumPy functions.

Symptom: none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(1)
model = keras.Sequential([keras.Input((3,)), layers.Dense(8, "relu"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.05)


def rmse(wanted, got):
    return np.sqrt(np.mean(np.square(wanted - got)))  # expect: host-escape


for x in tf.random.normal((3, 8, 3)):
    with tf.GradientTape() as tape:
        loss = tf.convert_to_tensor(rmse(x[:, :1], model(x)))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(loss.numpy())
