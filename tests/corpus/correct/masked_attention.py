"""Attention over padded tokens with add_loss and top-k routing. The key bias cannot affect a softmax."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(45)


class Experts(layers.Layer):
    def build(self, shape):
        self.router = self.add_weight(shape=(shape[-1], 3))
        self.experts = self.add_weight(shape=(3, shape[-1]))

    def call(self, x):
        chances = tf.nn.softmax(x @ self.router)
        chosen = tf.one_hot(tf.argmax(chances, -1), 3)
        self.add_loss(0.01 * tf.reduce_sum(tf.reduce_mean(chosen, 0) * tf.reduce_mean(chances, 0)))
        return x + (chosen * chances) @ self.experts


tokens = keras.Input((5,), dtype="int32")
embedded = layers.Embedding(7, 4, mask_zero=True)(tokens)
pooled = layers.GlobalAveragePooling1D()(layers.MultiHeadAttention(1, 4)(embedded, embedded))
model = keras.Model(tokens, layers.Dense(2)(Experts()(pooled)))
model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
x = np.random.randint(7, size=(16, 5))
print(model.fit(x, x[:, 0] % 2, batch_size=4, verbose=0).history)
