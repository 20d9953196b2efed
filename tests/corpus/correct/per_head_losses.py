"""One task a step. The other head's gradients are None, and are filtered out."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(17)
inputs = keras.Input((4,))
trunk = layers.Dense(8, "relu")(inputs)
model = keras.Model(inputs, {"age": layers.Dense(1)(trunk), "income": layers.Dense(1)(trunk)})
optimizer = keras.optimizers.SGD(0.05)
optimizer.build(model.trainable_variables)
for task in ["age", "income"] * 2:
    x = tf.random.normal((8, 4))
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.abs(model(x)[task] - x[:, :1]))
    grads = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients([(g, v) for g, v in zip(grads, model.trainable_variables) if g is not None])
    print(task, float(loss))
