"""A Wasserstein critic with a gradient penalty. Its last bias has an exactly zero gradient."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(3)
generator = keras.Sequential([keras.Input((2,)), layers.Dense(2)])
critic = keras.Sequential([keras.Input((2,)), layers.Dense(8, "relu"), layers.Dense(1)])
optimizer = keras.optimizers.Adam(0.01)


def gradient_penalty(real, fake):
    share = tf.random.uniform((8, 1))
    between = share * real + (1 - share) * fake
    with tf.GradientTape() as inner:
        inner.watch(between)
        score = critic(between)
    slope = tf.norm(inner.gradient(score, [between])[0], axis=1)
    return tf.reduce_mean((slope - 1.0) ** 2)


for _ in range(5):
    real = tf.random.normal((8, 2), mean=1.0)
    with tf.GradientTape() as tape:
        fake = generator(tf.random.normal((8, 2)))
        loss = tf.reduce_mean(critic(fake)) - tf.reduce_mean(critic(real)) + 10 * gradient_penalty(real, fake)
    optimizer.apply_gradients(zip(tape.gradient(loss, critic.trainable_weights), critic.trainable_weights))
    print(float(loss))
