"""A trainable embedding is applied in the input pipeline.

Symptom: some-none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(36)
embedding, head = layers.Embedding(9, 3), layers.Dense(1)
embedding.build()
head.build((None, 3))
weights, optimizer = embedding.trainable_weights + head.trainable_weights, keras.optimizers.SGD(0.1)
words = tf.data.Dataset.range(9).batch(3)
vectors = words.map(lambda ids: embedding(ids))  # expect: outside-tape
for batch in vectors:  # accept: outside-tape
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((head(batch) - 1) ** 2)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    print(float(loss))
