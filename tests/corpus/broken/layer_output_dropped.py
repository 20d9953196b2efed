"""A layer's result is overwritten before it is used.

Symptom: some-none
"""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(45)


class Block(keras.Model):
    def __init__(self):
        super().__init__()
        self.widen = layers.Dense(6, "relu")
        self.mix = layers.Dense(6, "relu")  # accept: unused-variable
        self.out = layers.Dense(1)

    def call(self, inputs):
        wide = self.widen(inputs)
        self.mix(wide)  # expect: unused-variable
        return self.out(wide)


model = Block()
model.compile("sgd", "mse")
x = np.random.randn(16, 3)
print(model.fit(x, x[:, :1], batch_size=8, verbose=0).history)
