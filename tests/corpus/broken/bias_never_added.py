"""A legacy layer makes a bias and forgets it.

Symptom: some-none
"""

import numpy as np
import tf_keras

tf_keras.utils.set_random_seed(47)


class Affine(tf_keras.layers.Layer):
    def build(self, shape):
        self.kernel = self.add_weight("kernel", (shape[-1], 1))
        self.bias = self.add_weight("bias", (1,))  # expect: unused-variable

    def call(self, x):
        return x @ self.kernel


model = tf_keras.Sequential([tf_keras.Input((3,)), Affine()])
model.compile("sgd", "mse")
x = np.random.randn(16, 3)
print(model.fit(x, x[:, :1] + 2, batch_size=8, verbose=0).history)
