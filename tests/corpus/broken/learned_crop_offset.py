"""A learned position is turned into an index.

Symptom: some-none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(17)
locator = keras.Sequential([keras.Input((8,)), layers.Dense(1, "sigmoid")])
reader = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
weights, optimizer = locator.trainable_weights + reader.trainable_weights, keras.optimizers.SGD(0.1)
for x in tf.random.normal((3, 4, 8)):
    with tf.GradientTape() as tape:
        start = tf.cast(5 * locator(x), tf.int32)  # expect: integer-cast
        glimpse = tf.gather(x, start + tf.range(3), batch_dims=1)
        loss = tf.reduce_mean((reader(glimpse) - 1) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    print(float(loss))
