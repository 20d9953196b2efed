"""Keras 2: fit with a regulariser and a rounding metric, and then minimize."""

import numpy as np
import tensorflow as tf
import tf_keras

tf_keras.utils.set_random_seed(34)
model = tf_keras.Sequential(
    [
        tf_keras.layers.Dense(6, "relu", input_shape=(3,), kernel_regularizer="l2"),
        tf_keras.layers.Dense(1, "sigmoid"),
    ]
)


def hits(y_true, y_pred):
    return tf.reduce_mean(tf.cast(tf.round(y_pred) == y_true, tf.float32))


x = np.random.randn(16, 3).astype("float32")
y = (x[:, :1] > 0).astype("float32")
model.compile("sgd", "binary_crossentropy", metrics=[hits])
print(model.fit(x, y, batch_size=8, verbose=0).history)
tf_keras.optimizers.SGD(0.1).minimize(lambda: tf.reduce_mean((model(x) - y) ** 2), model.trainable_variables)
print(model(x[:2]).numpy().tolist())
