"""The forward pass runs just before the tape opens.

Symptom: none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(31)
model = keras.Sequential([keras.Input((4,)), layers.Dense(6, "relu"), layers.Dense(3)])
optimizer, criterion = keras.optimizers.Adam(), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
for x in tf.random.normal((3, 8, 4)):
    # The labels are the largest of the first three features.
    labels = tf.argmax(x[:, :3], axis=1)
    logits = model(x, training=True)  # expect: outside-tape
    with tf.GradientTape() as tape:
        loss = criterion(labels, logits)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss))
