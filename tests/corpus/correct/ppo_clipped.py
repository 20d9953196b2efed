"""Compiled PPO with a clipped ratio and a sampled KL estimate in the loss."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(8)
actor = keras.Sequential([keras.Input((3,)), layers.Dense(8, "tanh"), layers.Dense(1)])
log_std = tf.Variable([-0.5], name="log_std")
params = [*actor.trainable_variables, log_std]
optimizer = keras.optimizers.SGD(0.05)


def log_prob(obs, act):
    return tf.reduce_sum(-0.5 * ((act - actor(obs)) / tf.exp(log_std)) ** 2 - log_std, axis=1)


@tf.function
def update(obs, act, logp_old, adv):
    with tf.GradientTape() as tape:
        logp = log_prob(obs, act)
        ratio = tf.exp(logp - logp_old)
        floor = tf.where(adv > 0, 1.2 * adv, 0.8 * adv)
        loss = -tf.reduce_mean(tf.minimum(ratio * adv, floor)) + 0.1 * tf.reduce_mean(logp_old - logp)
        clipped = tf.reduce_mean(tf.cast(tf.abs(ratio - 1) > 0.2, tf.float32))
    optimizer.apply_gradients(zip(tape.gradient(loss, params), params))
    return loss, clipped


obs = tf.random.normal((16, 3))
act = actor(obs) + tf.exp(log_std) * tf.random.normal((16, 1))
logp_old, adv = log_prob(obs, act), tf.random.normal((16,))
for _ in range(4):
    print([float(v) for v in update(obs, act, logp_old, adv)])
