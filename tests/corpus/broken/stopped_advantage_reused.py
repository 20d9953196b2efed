"""The critic's loss reuses the advantage that was stopped for the actor.

Symptom: some-none
"""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(29)
actor = keras.Sequential([keras.Input((3,)), layers.Dense(2)], name="actor")
critic = keras.Sequential([keras.Input((3,)), layers.Dense(1)], name="critic")
weights, optimizer = actor.trainable_weights + critic.trainable_weights, keras.optimizers.SGD(0.1)
for states in tf.random.normal((3, 8, 3)):
    with tf.GradientTape() as tape:
        advantage = tf.stop_gradient(states[:, 0] - critic(states)[:, 0])  # expect: stop-gradient
        loss = tf.reduce_mean(-tf.nn.log_softmax(actor(states))[:, 0] * advantage + advantage**2)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    print(float(loss))
