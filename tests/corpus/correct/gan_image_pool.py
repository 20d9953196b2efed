"""A GAN whose discriminator learns from a NumPy pool of earlier fakes."""

import random

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(2)
forger = keras.Sequential([keras.Input((2,)), layers.Dense(6, "tanh"), layers.Dense(3)])
judge = keras.Sequential([keras.Input((3,)), layers.Dense(6, "tanh"), layers.Dense(1)])
forger_opt, judge_opt = keras.optimizers.RMSprop(0.01), keras.optimizers.RMSprop(0.01)
pool = []
for _ in range(3):
    codes = np.random.randn(8, 2).astype("float32")
    with tf.GradientTape() as tape:
        pool.append(forger(codes).numpy())
        real_term = tf.reduce_mean((judge(tf.random.normal((8, 3), 1.0)) - 1) ** 2)
        fake_term = tf.reduce_mean(judge(random.choice(pool)) ** 2)
        judge_loss = 0.5 * (real_term + fake_term)
    judge_opt.apply(tape.gradient(judge_loss, judge.trainable_weights), judge.trainable_weights)
    judge.trainable = False
    with tf.GradientTape() as tape:
        forger_loss = tf.reduce_mean((judge(forger(codes)) - 1) ** 2)
    forger_opt.apply(tape.gradient(forger_loss, forger.trainable_weights), forger.trainable_weights)
    judge.trainable = True
    print(float(judge_loss), float(forger_loss))
