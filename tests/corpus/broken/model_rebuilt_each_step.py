"""The loss builds a fresh model each time.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(42)


def build():
    return keras.Sequential([keras.Input((3,)), layers.Dense(1)])  # accept: wrong-sources


model, optimizer = build(), keras.optimizers.SGD(0.1)  # accept: wrong-sources
for x in tf.random.normal((2, 8, 3)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((build()(x) - 1) ** 2)  # accept: wrong-sources
    grads = tape.gradient(loss, model.trainable_weights)  # expect: wrong-sources
    optimizer.apply_gradients(zip(grads, model.trainable_weights))
    print(float(loss))
