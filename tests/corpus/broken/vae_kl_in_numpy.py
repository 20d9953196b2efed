"""A VAE whose KL term is computed in NumPy.

Symptom: silent
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(5)
encoder = keras.Sequential([keras.Input((6,)), layers.Dense(4)])
decoder = keras.Sequential([keras.Input((2,)), layers.Dense(6)])
weights, optimizer = encoder.trainable_weights + decoder.trainable_weights, keras.optimizers.Adam()


def divergence(mean, log_var):
    mean, log_var = mean.numpy(), log_var.numpy()  # expect: host-escape  # expect: host-escape
    return -0.5 * np.mean(1 + log_var - mean**2 - np.exp(log_var))


for x in tf.random.normal((3, 8, 6)):
    with tf.GradientTape() as tape:
        mean, log_var = tf.split(encoder(x), 2, axis=1)
        z = mean + tf.exp(log_var / 2) * tf.random.normal((8, 2))
        loss = tf.reduce_mean((decoder(z) - x) ** 2) + divergence(mean, log_var)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    print(float(loss))
