"""A generator is trained through the tokens that it samples.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(21)
speaker = keras.Sequential([keras.Input((3,)), layers.Dense(5)])
listener = keras.Sequential([keras.Input((1,)), layers.Embedding(5, 2), layers.Flatten(), layers.Dense(1)])
optimizer = keras.optimizers.Adam()
with tf.GradientTape() as tape:
    words = tf.random.categorical(speaker(tf.random.normal((8, 3))), 1)  # expect: no-gradient-op
    loss = tf.reduce_mean((listener(words) - 1) ** 2)
optimizer.apply_gradients(zip(tape.gradient(loss, speaker.trainable_weights), speaker.trainable_weights))
print(float(loss))
