"""Loss terms balanced by their own values, read as Python numbers."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(39)
model = keras.Sequential([keras.Input((3,)), layers.Dense(6, "tanh"), layers.Dense(2)])
optimizer = keras.optimizers.SGD(0.05)
for x in tf.random.normal((4, 8, 3)):
    with tf.GradientTape() as tape:
        out = model(x)
        first = tf.reduce_mean((out[:, 0] - x[:, 0]) ** 2)
        second = tf.reduce_mean(tf.abs(out[:, 1] - 50 * x[:, 1]))
        balance = first.numpy() / (second.numpy() + 1e-8)
        loss = first / float(first) + balance * second
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss), float(balance))
