"""A low-rank adapter that starts at zero, so that one factor's first gradient is zero too."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(47)
base = layers.Dense(4, trainable=False)
down, up = tf.Variable(tf.random.normal((4, 2))), tf.Variable(tf.zeros((2, 4)))
optimizer = keras.optimizers.SGD(0.1)
for step, x in enumerate(tf.random.normal((5, 8, 4))):
    with tf.GradientTape() as tape:
        update = tf.recompute_grad(lambda h: h @ down @ up)(x)
        warm_up = max(0, step - 3) * 0.01
        loss = tf.reduce_mean((base(x) + update - x) ** 2) + warm_up * tf.nn.l2_loss(up)
    optimizer.apply_gradients(zip(tape.gradient(loss, [down, up]), [down, up]))
    print(float(loss))
