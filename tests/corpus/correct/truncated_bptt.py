"""A recurrent state carried between windows as a NumPy array, and greedy feedback."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(30)
embed, cell, readout = layers.Embedding(5, 4), layers.GRUCell(6), layers.Dense(5)
optimizer = keras.optimizers.SGD(0.1)
state = np.zeros((2, 6), "float32")
for window in np.random.randint(5, size=(3, 4, 2)):
    with tf.GradientTape() as tape:
        hidden, token, loss = tf.constant(state), window[0], 0.0
        for wanted in window[1:]:
            hidden, _ = cell(embed(token), [hidden])
            logits = readout(hidden)
            loss += tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(wanted, logits))
            token = tf.argmax(logits, axis=1).numpy()
    weights = embed.trainable_weights + cell.trainable_weights + readout.trainable_weights
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    state = hidden.numpy()
    print(float(loss))
