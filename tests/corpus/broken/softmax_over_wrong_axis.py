"""Attention weights normalised over an axis of length one.

Symptom: zero
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(25)
scorer = layers.Dense(1)
optimizer = keras.optimizers.SGD(0.1)
for steps in tf.random.normal((4, 8, 5, 3)):
    with tf.GradientTape() as tape:
        attention = tf.nn.softmax(scorer(steps))  # expect: zero-gradient-op
        loss = tf.reduce_mean((tf.reduce_sum(attention * steps, axis=1) - steps[:, 0]) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, scorer.trainable_weights), scorer.trainable_weights))
    print(float(loss))
