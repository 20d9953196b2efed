"""A probe on features that are cached in NumPy, trained beside their encoder."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(25)
encoder = keras.Sequential([keras.Input((6,)), layers.Dense(3, "tanh")])
decoder = keras.Sequential([keras.Input((3,)), layers.Dense(6)])
probe = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
weights = encoder.trainable_weights + decoder.trainable_weights + probe.trainable_weights
optimizer = keras.optimizers.SGD(0.1)
for x in tf.random.normal((3, 8, 6)):
    with tf.GradientTape() as tape:
        code = encoder(x)
        probe_loss = tf.reduce_mean((probe(code.numpy()) - x[:, :1]) ** 2)
        loss = tf.reduce_mean((decoder(code) - x) ** 2) + probe_loss
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    print(float(loss))
