"""watch comes after the forward pass.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(38)
model = keras.Sequential([keras.Input((3,)), layers.Dense(1, "sigmoid")])
x = tf.random.normal((4, 3))  # accept: unwatched
with tf.GradientTape() as tape:  # expect: unwatched
    loss = -tf.math.log(model(x / 255))
    tape.watch(x)  # accept: unwatched
print((x + 0.1 * tf.sign(tape.gradient(loss, x))).numpy())
