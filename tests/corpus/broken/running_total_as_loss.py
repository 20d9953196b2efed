"""The number kept for the log is the one that is differentiated.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(7)
model = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.1)
with tf.GradientTape() as tape:
    total = 0.0
    for x in tf.random.normal((3, 4, 2)):
        total += tf.reduce_mean((model(x) - 1) ** 2).numpy()  # expect: host-escape
    mean_loss = tf.convert_to_tensor(total / 3)
optimizer.apply_gradients(zip(tape.gradient(mean_loss, model.trainable_weights), model.trainable_weights))
print(float(mean_loss))
