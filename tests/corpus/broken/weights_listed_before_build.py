"""The list of weights is read while the model is still unbuilt.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(43)
model = keras.Sequential([layers.Dense(4, "relu"), layers.Dense(1)])
weights = model.trainable_weights  # expect: no-sources
for x in tf.random.normal((3, 8, 3)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - 1) ** 2)
    for weight, grad in zip(weights, tape.gradient(loss, weights)):
        weight.assign_sub(0.1 * grad)
    print(float(loss))
