"""A quantising bottleneck built from a Lambda layer.

Symptom: some-none
"""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(19)
signal = keras.Input((6,))
code = layers.Dense(3, "sigmoid", name="encode")(signal)
bits = layers.Lambda(tf.round)(code)  # expect: no-gradient-op
model = keras.Model(signal, layers.Dense(6, name="decode")(bits))
model.compile("sgd", "mse")
x = np.random.rand(16, 6)
print(model.fit(x, x, batch_size=8, verbose=0).history)
