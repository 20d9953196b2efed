"""Outputs are written row by row into a NumPy array.

Symptom: none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(3)
scorer = keras.Sequential([keras.Input((4,)), layers.Dense(1)])
optimizer = keras.optimizers.Adam()
bags = [tf.random.normal((n, 4)) for n in (2, 5, 3)]
with tf.GradientTape() as tape:
    scores = np.zeros((3, 1), "float32")
    for row, bag in enumerate(bags):
        scores[row] = tf.reduce_max(scorer(bag), axis=0)  # expect: host-escape
    loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits([[1.0], [0.0], [1.0]], scores))
optimizer.apply_gradients(zip(tape.gradient(loss, scorer.trainable_weights), scorer.trainable_weights))
print(float(loss))
