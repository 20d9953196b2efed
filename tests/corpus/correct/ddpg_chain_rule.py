"""DDPG in two tapes: the critic's slope goes through NumPy into output_gradients."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(44)
actor = keras.Sequential([keras.Input((3,)), layers.Dense(1, "tanh")])
critic = keras.Sequential([keras.Input((4,)), layers.Dense(6, "tanh"), layers.Dense(1)])
optimizer = keras.optimizers.SGD(0.05)
for states in tf.random.normal((3, 8, 3)):
    actions = tf.convert_to_tensor(actor(states).numpy())
    with tf.GradientTape() as tape:
        tape.watch(actions)
        worth = critic(tf.concat([states, actions], 1))
    slope = tape.gradient(worth, actions).numpy()
    with tf.GradientTape() as tape:
        chosen = actor(states)
    grads = tape.gradient(chosen, actor.trainable_weights, output_gradients=tf.constant(-slope))
    optimizer.apply_gradients(zip(grads, actor.trainable_weights))
    print(float(tf.reduce_mean(worth)))
