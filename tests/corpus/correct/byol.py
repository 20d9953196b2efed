"""Self-supervised learning against a moving average of the encoder."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(28)
online = keras.Sequential([keras.Input((5,)), layers.Dense(8, "tanh"), layers.Dense(4)])
predictor = keras.Sequential([keras.Input((4,)), layers.Dense(4)])
average = keras.models.clone_model(online)
average.set_weights(online.get_weights())
weights, optimizer = online.trainable_weights + predictor.trainable_weights, keras.optimizers.SGD(0.1)


def distance(p, z):
    return 2 - 2 * tf.reduce_mean(tf.reduce_sum(tf.math.l2_normalize(p, 1) * tf.math.l2_normalize(z, 1), 1))


for x in tf.random.normal((3, 8, 5)):
    a, b = x + 0.1 * tf.random.normal((2, 8, 5))
    z_a, z_b = average(a), average(b)
    with tf.GradientTape() as tape:
        loss = distance(predictor(online(a)), z_b) + distance(predictor(online(b)), z_a)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    for slow, fast in zip(average.weights, online.weights):
        slow.assign(0.99 * slow + 0.01 * fast)
    print(float(loss))
