"""Soft actor-critic: one persistent tape, three losses and a learned temperature."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(9)


def mlp(inputs, outputs):
    return keras.Sequential([keras.Input((inputs,)), layers.Dense(8, "tanh"), layers.Dense(outputs)])


actor, critic, target = mlp(3, 2), mlp(4, 1), mlp(4, 1)
target.set_weights(critic.get_weights())
log_alpha = tf.Variable(0.0)
optimizers = [keras.optimizers.SGD(0.01) for _ in range(3)]


def sample(s):
    mean, log_std = tf.split(actor(s), 2, axis=1)
    noise = tf.random.normal(mean.shape)
    action = tf.tanh(mean + tf.exp(tf.clip_by_value(log_std, -5, 2)) * noise)
    return action, -0.5 * noise**2 - log_std - tf.math.log(1 - action**2 + 1e-6)


for _ in range(3):
    s, s2 = tf.random.normal((2, 8, 3))
    a, r = tf.random.uniform((2, 8, 1))
    alpha = float(tf.exp(log_alpha))
    with tf.GradientTape(persistent=True) as tape:
        a2, logp2 = sample(s2)
        y = tf.stop_gradient(r + 0.99 * (target(tf.concat([s2, a2], 1)) - alpha * logp2))
        critic_loss = tf.reduce_mean((critic(tf.concat([s, a], 1)) - y) ** 2)
        fresh, logp = sample(s)
        actor_loss = tf.reduce_mean(alpha * logp - critic(tf.concat([s, fresh], 1)))
        alpha_loss = -tf.reduce_mean(log_alpha * (logp.numpy() - 1.0))
    losses = critic_loss, actor_loss, alpha_loss
    groups = critic.trainable_variables, actor.trainable_variables, [log_alpha]
    for optimizer, loss, group in zip(optimizers, losses, groups):
        optimizer.apply_gradients(zip(tape.gradient(loss, group), group))
    print([float(loss) for loss in losses])
