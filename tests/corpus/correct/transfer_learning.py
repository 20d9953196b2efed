"""A frozen backbone under fit, and then fine-tuning."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(24)
backbone = keras.Sequential([keras.Input((5,)), layers.Dense(8, "relu"), layers.BatchNormalization()])
backbone.trainable = False
inputs = keras.Input((5,))
model = keras.Model(inputs, layers.Dense(1, "sigmoid")(backbone(inputs, training=False)))
x = np.random.randn(16, 5)
for rate in (0.1, 0.01):
    model.compile(keras.optimizers.SGD(rate), "binary_crossentropy")
    print(model.fit(x, x[:, 0] > 0, batch_size=8, verbose=0).history)
    backbone.trainable = True
