import gymnasium as gym
import keras
import tensorflow as tf

policy = keras.Sequential([keras.Input((4,)), keras.layers.Dense(16, "tanh"), keras.layers.Dense(2, "softmax")])
optimizer = keras.optimizers.Adam(1e-2)
env = gym.make("CartPole-v1")
state, _ = env.reset(seed=0)
for step in range(50):
    probs = policy(state[None], training=True)
    action = int(tf.random.categorical(tf.math.log(probs), 1)[0, 0])
    next_state, reward, terminated, truncated, _ = env.step(action)
    state = env.reset()[0] if terminated or truncated else next_state
    with tf.GradientTape() as tape:
        loss = -tf.math.log(probs[0, action]) * reward
    grads = tape.gradient(loss, policy.trainable_variables)
    optimizer.apply_gradients(zip(grads, policy.trainable_variables))
