"""PPO with a KL penalty against log-probabilities kept in NumPy, and an adaptive coefficient."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(7)
policy = keras.Sequential([keras.Input((4,)), layers.Dense(8, "tanh"), layers.Dense(3)])
value = keras.Sequential([keras.Input((4,)), layers.Dense(1)])
weights = policy.trainable_variables + value.trainable_variables
optimizer = keras.optimizers.Adam(0.01)
states = np.random.randn(16, 4).astype("float32")
old_log_probs = tf.nn.log_softmax(policy(states)).numpy()
actions = tf.random.categorical(old_log_probs, 1).numpy()[:, 0]
old_values = value(states).numpy()[:, 0]
advantages = np.random.randn(16).astype("float32") - old_values
returns = advantages + old_values
advantages = (advantages - advantages.mean()) / advantages.std()
beta = 1.0
for _ in range(4):
    with tf.GradientTape() as tape:
        log_probs = tf.nn.log_softmax(policy(states))
        ratio = tf.exp(tf.gather(log_probs, actions, batch_dims=1) - old_log_probs[np.arange(16), actions])
        kl = tf.reduce_mean(tf.reduce_sum(np.exp(old_log_probs) * (old_log_probs - log_probs), axis=1))
        entropy = -tf.reduce_mean(tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=1))
        value_loss = tf.reduce_mean((returns - value(states)[:, 0]) ** 2)
        loss = -tf.reduce_mean(ratio * advantages) + beta * kl + 0.5 * value_loss - 0.01 * entropy
    grads, _ = tf.clip_by_global_norm(tape.gradient(loss, weights), 0.5)
    optimizer.apply_gradients(zip(grads, weights))
    beta *= 2.0 if kl.numpy() > 0.01 else 0.5
    print(float(loss), beta)
