"""Self-training: the model's own argmax is the label, and its confidence the mask."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(29)
model = keras.Sequential([keras.Input((4,)), layers.Dense(8, "relu"), layers.Dense(3)])
optimizer = keras.optimizers.SGD(0.1)
xent = tf.nn.sparse_softmax_cross_entropy_with_logits


@tf.function
def step(labelled, labels, unlabelled):
    with tf.GradientTape() as tape:
        guesses = tf.nn.softmax(model(unlabelled))
        confident = tf.cast(tf.reduce_max(guesses, 1) > 0.5, tf.float32)
        noisy = model(unlabelled + tf.random.normal(unlabelled.shape, stddev=0.2))
        consistency = tf.reduce_sum(confident * xent(tf.argmax(guesses, 1), noisy)) / (tf.reduce_sum(confident) + 1)
        loss = tf.reduce_mean(xent(labels, model(labelled))) + consistency
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    return loss


for labelled, unlabelled in tf.random.normal((4, 2, 8, 4)):
    print(float(step(labelled, tf.argmax(labelled[:, :3], 1), unlabelled)))
