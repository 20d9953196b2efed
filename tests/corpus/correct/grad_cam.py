"""Grad-CAM: the class is picked by argmax, and the source is an activation."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(21)
image = keras.Input((8, 8, 1))
maps = layers.Conv2D(4, 3, activation="relu")(image)
probe = keras.Model(image, [maps, layers.Dense(3)(layers.GlobalAveragePooling2D()(maps))])
for picture in np.random.rand(2, 1, 8, 8, 1).astype("float32"):
    with tf.GradientTape() as tape:
        activations, scores = probe(picture)
        winner = scores[:, int(np.argmax(scores[0]))]
    importance = tf.reduce_mean(tape.gradient(winner, activations), axis=(0, 1, 2)).numpy()
    print(np.maximum(activations.numpy()[0] @ importance, 0).sum().item())
