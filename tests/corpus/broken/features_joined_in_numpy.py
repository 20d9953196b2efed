"""Two towers are concatenated by NumPy before the head.

Symptom: some-none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(8)


class TwoTowers(keras.Model):
    def __init__(self):
        super().__init__()
        self.left, self.right, self.head = layers.Dense(3, "tanh"), layers.Dense(3, "tanh"), layers.Dense(1)

    def score(self, a, b):
        joined = np.concatenate([self.left(a), self.right(b)], axis=1)  # expect: host-escape
        return self.head(joined)


model, optimizer = TwoTowers(), keras.optimizers.SGD(0.1)
for a, b in tf.random.normal((3, 2, 8, 4)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model.score(a, b) - a[:, :1] * b[:, :1]) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss))
