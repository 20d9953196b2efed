"""train_step differentiates its loss tracker.

Symptom: none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(14)


class Regressor(keras.Sequential):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            loss = tracker(tf.square(self(x) - y))  # expect: variable-copy
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.trainable_weights), self.trainable_weights))
        return {"loss": loss}


tracker = keras.metrics.Mean()
model = Regressor([keras.Input((3,)), layers.Dense(1)])
model.compile("sgd")
x = np.random.randn(16, 3).astype("float32")
print(model.fit(x, x[:, :1], batch_size=8, verbose=0).history)
