"""A penalty that pulls the weights towards a NumPy snapshot of themselves."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(42)
model = keras.Sequential([keras.Input((3,)), layers.Dense(4, "tanh"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.1)
x = tf.random.normal((8, 3))
with tf.GradientTape() as tape:
    old_task = tf.reduce_mean((model(x) - x[:, :1]) ** 2)
fisher = [g.numpy() ** 2 for g in tape.gradient(old_task, model.trainable_weights)]
anchors = model.get_weights()
for _ in range(4):
    with tf.GradientTape() as tape:
        drift = [tf.reduce_sum(f * (w - a) ** 2) for f, w, a in zip(fisher, model.trainable_weights, anchors)]
        loss = tf.reduce_mean((model(x) - x[:, 1:2]) ** 2) + 5 * tf.add_n(drift)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss))
