"""Projected gradient attacks with sign, and training on their results."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(22)
model = keras.Sequential([keras.Input((4,)), layers.Dense(8, "tanh"), layers.Dense(2)])
criterion = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
optimizer = keras.optimizers.SGD(0.1)


def attack(x, y):
    adversarial = tf.identity(x)
    for _ in range(2):
        with tf.GradientTape() as tape:
            tape.watch(adversarial)
            loss = criterion(y, model(adversarial))
        adversarial += 0.05 * tf.sign(tape.gradient(loss, adversarial))
        adversarial = tf.constant(np.clip(adversarial, x - 0.08, x + 0.08))
    return adversarial


for x in tf.random.normal((3, 8, 4)):
    y = tf.cast(x[:, 0] > 0, tf.int32)
    with tf.GradientTape() as tape:
        loss = criterion(y, model(x)) + criterion(y, model(attack(x, y)))
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss))
