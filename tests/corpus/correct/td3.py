"""TD3: twin critics, slow copies and a delayed actor update."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(10)


def network(width, activation=None):
    return keras.Sequential([keras.Input((width,)), layers.Dense(6, "relu"), layers.Dense(1, activation)])


class Agent:
    def __init__(self):
        self.pi, self.q1, self.q2 = network(2, "tanh"), network(3), network(3)
        self.slow = [keras.models.clone_model(m) for m in (self.pi, self.q1, self.q2)]
        self.pi_opt, self.q_opt = keras.optimizers.SGD(0.01), keras.optimizers.SGD(0.01)

    @tf.function
    def learn_values(self, s, a, r, s2):
        with tf.GradientTape() as tape:
            ahead = tf.concat([s2, tf.clip_by_value(self.slow[0](s2) + 0.1, -1, 1)], 1)
            y = r + 0.99 * tf.minimum(self.slow[1](ahead), self.slow[2](ahead))
            loss = sum(tf.reduce_mean((q(tf.concat([s, a], 1)) - y) ** 2) for q in (self.q1, self.q2))
        weights = self.q1.trainable_weights + self.q2.trainable_weights
        self.q_opt.apply(tape.gradient(loss, weights), weights)
        return loss

    def learn_policy(self, s):
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([w.value for w in self.pi.trainable_weights])
            loss = -tf.reduce_mean(self.q1(tf.concat([s, self.pi(s)], 1)))
        self.pi_opt.apply(tape.gradient(loss, self.pi.trainable_weights), self.pi.trainable_weights)
        for slow, fast in zip(self.slow, (self.pi, self.q1, self.q2)):
            slow.set_weights([0.9 * a + 0.1 * b for a, b in zip(slow.get_weights(), fast.get_weights())])
        return loss


agent = Agent()
for step in range(4):
    s, s2 = tf.random.normal((2, 8, 2))
    print(float(agent.learn_values(s, agent.pi(s), s[:, :1], s2)))
    if step % 2:
        print(float(agent.learn_policy(s)))
