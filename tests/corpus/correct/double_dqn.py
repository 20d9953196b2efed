"""Double DQN with prioritised replay: NumPy targets and weights, both from the online network."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(11)
online = keras.Sequential([keras.Input((4,)), layers.Dense(8, "relu"), layers.Dense(3)])
target = keras.models.clone_model(online)
optimizer, huber = keras.optimizers.Adam(0.01), keras.losses.Huber()
states, successors = np.random.randn(2, 32, 4).astype("float32")
actions, rewards, priority = np.random.randint(3, size=32), np.random.rand(32), np.ones(32)
for _ in range(4):
    rows = np.random.choice(32, 8, p=priority / priority.sum())
    with tf.GradientTape() as tape:
        best = np.argmax(online(successors[rows]), axis=1)
        goal = rewards[rows] + 0.9 * target(successors[rows]).numpy()[np.arange(8), best]
        q = tf.gather(online(states[rows]), actions[rows], batch_dims=1)
        priority[rows] = np.abs(q.numpy() - goal) + 0.01
        loss = huber(goal[:, None], q[:, None], sample_weight=priority[rows] ** -0.5)
    optimizer.apply_gradients(zip(tape.gradient(loss, online.trainable_weights), online.trainable_weights))
    print(float(loss))
