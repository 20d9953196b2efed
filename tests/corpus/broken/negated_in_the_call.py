"""Gradient ascent, with the minus sign applied outside the tape.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(33)
policy = keras.Sequential([keras.Input((3,)), layers.Dense(2, "softmax")])
optimizer = keras.optimizers.SGD(0.1)
for states in tf.random.normal((3, 8, 3)):
    with tf.GradientTape() as tape:
        gain = tf.reduce_mean(tf.math.log(policy(states)[:, 0]) * states[:, 0])
    grads = tape.gradient(-gain, policy.trainable_weights)  # expect: outside-tape
    optimizer.apply_gradients(zip(grads, policy.trainable_weights))
    print(float(gain))
