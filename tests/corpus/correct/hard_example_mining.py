"""The hardest examples are chosen in NumPy, and logits are shifted by a NumPy maximum."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(41)
model = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
optimizer = keras.optimizers.SGD(0.1)
for x in tf.random.normal((3, 12, 4)):
    labels = tf.argmax(x[:, :3], 1)
    with tf.GradientTape() as tape:
        logits = model(x)
        shifted = logits - logits.numpy().max(axis=1, keepdims=True)
        each = tf.math.log(tf.reduce_sum(tf.exp(shifted), 1)) - tf.gather(shifted, labels, batch_dims=1)
        loss = tf.reduce_mean(tf.gather(each, np.argsort(each.numpy())[-4:]))
        with tape.stop_recording():
            accuracy = np.mean(np.argmax(model(x), 1) == labels)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss), accuracy)
