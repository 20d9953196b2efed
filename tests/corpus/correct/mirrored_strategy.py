"""A custom loop under tf.distribute."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(35)
strategy = tf.distribute.MirroredStrategy(["CPU:0"])
with strategy.scope():
    model = keras.Sequential([keras.Input((3,)), layers.Dense(4, "tanh"), layers.Dense(1)])
    optimizer = keras.optimizers.SGD(0.1)


def replica_step(x):
    with tf.GradientTape() as tape:
        loss = tf.nn.compute_average_loss(tf.square(model(x) - x[:, :1])[:, 0], global_batch_size=8)
    optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
    return loss


@tf.function
def step(x):
    return strategy.reduce("SUM", strategy.run(replica_step, (x,)), axis=None)


for x in tf.random.normal((3, 8, 3)):
    print(float(step(x)))
