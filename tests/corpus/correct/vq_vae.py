"""Vector quantisation: argmin, a straight-through estimator and two stopped terms."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(5)
encoder = keras.Sequential([keras.Input((5,)), layers.Dense(2)])
decoder = keras.Sequential([keras.Input((2,)), layers.Dense(5)])
codebook = tf.Variable(tf.random.normal((4, 2)), name="codebook")
weights = [*encoder.trainable_variables, *decoder.trainable_variables, codebook]
optimizer = keras.optimizers.SGD(0.05)
for x in tf.random.normal((4, 8, 5)):
    with tf.GradientTape() as tape:
        z = encoder(x)
        nearest = tf.argmin(tf.reduce_sum((z[:, None] - codebook) ** 2, axis=-1), axis=1)
        quantised = tf.one_hot(nearest, 4) @ codebook
        commitment = tf.reduce_mean((tf.stop_gradient(quantised) - z) ** 2)
        dictionary = tf.reduce_mean((quantised - tf.stop_gradient(z)) ** 2)
        rebuilt = decoder(z + tf.stop_gradient(quantised - z))
        loss = tf.reduce_mean((rebuilt - x) ** 2) + dictionary + 0.25 * commitment
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    print(float(loss), np.unique(nearest.numpy()).size)
