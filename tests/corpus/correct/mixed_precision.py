"""Half-precision layers with loss scaling."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(27)
model = keras.Sequential(
    [
        keras.Input((4,)),
        layers.Dense(8, "relu", dtype="mixed_float16"),
        layers.Dense(8, "relu", dtype="mixed_bfloat16"),
        layers.Dense(1, dtype="float32"),
    ]
)
optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.05), initial_scale=128.0)
for x in tf.random.normal((4, 8, 4)):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - x[:, :1]) ** 2)
        scaled = optimizer.scale_loss(loss)
    optimizer.apply(tape.gradient(scaled, model.trainable_weights), model.trainable_weights)
    print(float(loss), np.asarray(model.layers[1](model.layers[0](x))).astype("float64").sum())
