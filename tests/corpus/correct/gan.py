"""A GAN whose two tapes record the same forward pass."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(1)
generator = keras.Sequential([keras.Input((3,)), layers.Dense(8, "relu"), layers.Dense(2)])
discriminator = keras.Sequential([keras.Input((2,)), layers.Dense(8, "tanh"), layers.Dense(1)])
g_opt, d_opt = keras.optimizers.SGD(0.05), keras.optimizers.SGD(0.05)
bce = keras.losses.BinaryCrossentropy(from_logits=True)


@tf.function
def train_step(real):
    noise = tf.random.normal((16, 3))
    with tf.GradientTape() as g_tape, tf.GradientTape() as d_tape:
        on_real, on_fake = discriminator(real), discriminator(generator(noise))
        g_loss = bce(tf.ones_like(on_fake), on_fake)
        d_loss = bce(tf.ones_like(on_real), on_real) + bce(tf.zeros_like(on_fake), on_fake)
    g_grads = g_tape.gradient(g_loss, generator.trainable_variables)
    d_grads = d_tape.gradient(d_loss, discriminator.trainable_variables)
    g_opt.apply_gradients(zip(g_grads, generator.trainable_variables))
    d_opt.apply_gradients(zip(d_grads, discriminator.trainable_variables))
    return g_loss, d_loss


for _ in range(4):
    print([float(loss) for loss in train_step(tf.random.normal((16, 2), mean=2.0))])
