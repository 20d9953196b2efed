"""The whole model is frozen, and not only its backbone.

Symptom: silent
"""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(44)
backbone = keras.Sequential([keras.Input((4,)), layers.Dense(6, "relu")])
model = keras.Sequential([keras.Input((4,)), backbone, layers.Dense(1)])
model.trainable = False  # expect: no-sources
model.compile("adam", "mse")
x = np.random.randn(16, 4)
print(model.fit(x, x[:, :1], batch_size=8, verbose=0).history)
