"""A3C: workers take gradients on their own copies and apply them to a shared network."""

import threading

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(14)


def build():
    return keras.Sequential([keras.Input((3,)), layers.Dense(8, "tanh"), layers.Dense(3)])


shared, optimizer = build(), keras.optimizers.SGD(0.05)


class Worker(threading.Thread):
    def __init__(self, seed):
        super().__init__()
        self.local, self.rng = build(), np.random.default_rng(seed)

    def run(self):
        for _ in range(2):
            self.local.set_weights(shared.get_weights())
            states = self.rng.normal(size=(6, 3)).astype("float32")
            returns = 1.0 + 0.9 * self.local(states[::-1]).numpy()[:, 2]
            with tf.GradientTape() as tape:
                out = self.local(states)
                advantage = returns - out[:, 2]
                surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(self.rng.integers(2, size=6), out[:, :2])
                loss = tf.reduce_mean(surprise * tf.stop_gradient(advantage) + 0.5 * advantage**2)
            grads = tape.gradient(loss, self.local.trainable_weights)
            optimizer.apply_gradients(zip(grads, shared.trainable_weights))
            print(float(loss))


for worker in [Worker(0), Worker(1)]:
    worker.start()
    worker.join()  # one at a time, so that the numbers repeat
