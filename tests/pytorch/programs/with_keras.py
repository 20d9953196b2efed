"""Keras on PyTorch: `fit` and a loop that train well, and two that do not. The last ends in an error."""

import keras
import numpy as np
import torch

x, y = np.random.default_rng(0).normal(size=(2, 16, 3)).astype("float32")


def model(*middle, loss="mse"):
    layers = [keras.layers.Dense(4, name="first"), keras.layers.BatchNormalization(), *middle]
    made = keras.Sequential([keras.Input((3,)), *layers, keras.layers.Dense(3)])
    made.compile("adam", loss, metrics=["mae"])
    return made


def in_numpy(truth, guess):
    return torch.tensor(np.mean((truth.numpy() - guess.detach().numpy()) ** 2))  # expect: host-escape


model().fit(x, y, batch_size=4, epochs=4, validation_split=0.25, verbose=0)

net, adam = model(), keras.optimizers.Adam()
for _ in range(10):
    loss = keras.losses.MeanSquaredError()(y, net(x, training=True))
    net.zero_grad()
    loss.backward()
    with torch.no_grad():
        adam.apply([each.value.grad for each in net.trainable_weights], net.trainable_weights)

stop = keras.layers.Lambda(lambda hidden: hidden.detach())  # expect: stop-gradient
model(stop).fit(x, y, batch_size=4, verbose=0)
model(loss=in_numpy).fit(x, y, verbose=0)
