"""Attribution of a frozen model along a path from a baseline."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(23)
model = keras.Sequential([keras.Input((4,)), layers.Dense(6, "relu"), layers.Dense(3, "softmax")])
model.trainable = False
x = np.random.rand(1, 4).astype("float32")
label = model.predict(x, verbose=0).argmax()
total = np.zeros(4)
for share in np.linspace(0, 1, 6):  # at the baseline every ReLU is off, and the gradient is zero
    point = tf.Variable(share * x, dtype=tf.float32)
    with tf.GradientTape() as tape:
        chance = model(point)[0, label]
    total += tape.gradient(chance, point).numpy()[0]
print((total * x[0] / 6).tolist())
