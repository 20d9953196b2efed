"""A perceptron trained through sign.

Symptom: zero
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(23)
model = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.1)
for x in tf.random.normal((4, 16, 3)):
    with tf.GradientTape() as tape:
        side = tf.sign(model(x))  # expect: zero-gradient-op
        loss = tf.reduce_mean((side - tf.sign(x[:, :1])) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss))
