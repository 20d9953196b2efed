"""Gradients summed over micro-batches, in variables and in NumPy."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(26)
model = keras.Sequential([keras.Input((3,)), layers.Dense(6, "relu"), layers.Dense(1)])
optimizer = keras.optimizers.Adam(0.01)
sums = [tf.Variable(tf.zeros(v.shape), trainable=False) for v in model.trainable_variables]
running = 0.0
for step, x in enumerate(tf.random.normal((6, 4, 3)), 1):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - x[:, :1]) ** 2) / 3
        running += loss.numpy()
    for total, grad in zip(sums, tape.gradient(loss, model.trainable_variables)):
        total.assign_add(grad)
    if step % 3 == 0:
        optimizer.apply_gradients(zip([tf.constant(s.numpy()) for s in sums], model.trainable_variables))
        for total in sums:
            total.assign(tf.zeros_like(total))
        print(float(running))
