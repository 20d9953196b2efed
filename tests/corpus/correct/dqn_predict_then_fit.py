"""Q-learning that edits the output of predict and trains on it."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(12)
model = keras.Sequential([keras.Input((3,)), layers.Dense(8, "relu"), layers.Dense(2)])
model.compile(keras.optimizers.SGD(0.05), "mse", metrics=["accuracy"])
for _ in range(3):
    states, successors = np.random.randn(2, 8, 3)
    targets = model.predict(states, verbose=0)
    targets[np.arange(8), np.random.randint(2, size=8)] = 1 + 0.9 * model.predict_on_batch(successors).max(1)
    print([float(v) for v in model.train_on_batch(states, targets)])
