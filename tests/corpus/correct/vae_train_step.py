"""A variational autoencoder with its own train_step and loss trackers."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(4)


class VAE(keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder = keras.Sequential([keras.Input((6,)), layers.Dense(4)])
        self.decoder = keras.Sequential([keras.Input((2,)), layers.Dense(6, "sigmoid")])
        self.tracker = keras.metrics.Mean(name="loss")

    def train_step(self, data):
        with tf.GradientTape() as tape:
            mean, log_var = tf.split(self.encoder(data), 2, axis=1)
            z = mean + tf.exp(0.5 * log_var) * tf.random.normal(tf.shape(mean))
            reconstruction = tf.reduce_mean(keras.losses.binary_crossentropy(data, self.decoder(z)))
            kl = -0.5 * tf.reduce_mean(1 + log_var - tf.square(mean) - tf.exp(log_var))
            total = reconstruction + kl
            self.tracker.update_state(total)
        self.optimizer.apply_gradients(zip(tape.gradient(total, self.trainable_weights), self.trainable_weights))
        return {"loss": self.tracker.result()}


vae = VAE()
vae.compile(optimizer="sgd")
print(vae.fit(np.random.rand(32, 6).astype("float32"), batch_size=8, epochs=2, verbose=0).history)
