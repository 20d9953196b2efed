"""A saliency map of an input that nobody watches.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(37)
model = keras.Sequential([keras.Input((5,)), layers.Dense(4, "tanh"), layers.Dense(2)])
image = tf.random.uniform((1, 5))  # accept: unwatched
with tf.GradientTape() as tape:  # expect: unwatched
    score = model(image)[0, 1]
print(tf.abs(tape.gradient(score, image)).numpy())
