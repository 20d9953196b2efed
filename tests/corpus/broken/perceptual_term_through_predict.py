"""A perceptual loss whose features come from predict_on_batch.

Symptom: silent
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(10)
restorer = keras.Sequential([keras.Input((6,)), layers.Dense(6)])
features = keras.Sequential([keras.Input((6,)), layers.Dense(4, "tanh")])
optimizer = keras.optimizers.SGD(0.1)
for clean in tf.random.normal((3, 8, 6)):
    wanted = features.predict_on_batch(clean)
    with tf.GradientTape() as tape:
        restored = restorer(clean + 0.1)
        seen = features.predict_on_batch(restored)  # expect: predict
        loss = tf.reduce_mean(tf.abs(restored - clean)) + tf.reduce_mean(tf.square(seen - wanted))
    optimizer.apply_gradients(zip(tape.gradient(loss, restorer.trainable_weights), restorer.trainable_weights))
    print(float(loss))
