"""Binary weights and rounded activations, with straight-through gradients, under fit."""

import keras
import numpy as np
from keras import layers, ops

keras.utils.set_random_seed(6)


class BinaryDense(layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight(shape=(shape[-1], 6), initializer="glorot_uniform")

    def call(self, x):
        binary = self.kernel + ops.stop_gradient(ops.sign(self.kernel) - self.kernel)
        h = ops.tanh(ops.matmul(x, binary))
        return ops.stop_gradient(ops.round(h * 4) / 4) + h - ops.stop_gradient(h)


model = keras.Sequential([keras.Input((4,)), BinaryDense(), layers.Dense(1)])
model.compile("sgd", "mse")
x = np.random.randn(32, 4)
print(model.fit(x, x.sum(axis=1), batch_size=8, verbose=0).history)
