"""Two equal networks, each updated with the other's gradients.

Symptom: silent
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(41)
first, second = (keras.Sequential([keras.Input((3,)), layers.Dense(1)], name=n) for n in ("first", "second"))
optimizer = keras.optimizers.SGD(0.1)
for x in tf.random.normal((3, 8, 3)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((first(x) - 0.5 * second(x) - x[:, :1]) ** 2)
    grads = tape.gradient(loss, second.trainable_weights)  # expect: wrong-sources
    optimizer.apply_gradients(zip(grads, first.trainable_weights))  # accept: wrong-sources
    print(float(loss))
