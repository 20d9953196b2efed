"""The L2 penalty is computed from copies of the weights.

Symptom: silent
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(4)
model = keras.Sequential([keras.Input((5,)), layers.Dense(8, "relu"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.05)
for x in tf.random.normal((3, 8, 5)):
    with tf.GradientTape() as tape:
        error = tf.reduce_mean(tf.square(model(x) - x[:, :1]))
        decay = tf.add_n([tf.nn.l2_loss(w) for w in model.get_weights()])  # expect: host-escape
        loss = error + 0.01 * decay
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_weights), model.trainable_weights))
    print(float(loss))
