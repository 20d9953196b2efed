"""A straight-through estimator with its bracket in the wrong place.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(30)
model = keras.Sequential([keras.Input((3,)), layers.Dense(2, "sigmoid")])
optimizer = keras.optimizers.SGD(0.1)
with tf.GradientTape() as tape:
    soft = model(tf.random.normal((8, 3)))
    hard = tf.stop_gradient(soft + tf.round(soft) - soft)  # expect: stop-gradient
    loss = tf.reduce_mean((hard - 1) ** 2)
optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
print(float(loss))
