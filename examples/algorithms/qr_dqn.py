"""DQN that learns the quantiles of each action's return, and acts on their mean.

Dabney et al., "Distributional Reinforcement Learning with Quantile Regression", 2018.

tapewright train examples/algorithms/qr_dqn.py:QRDQN CartPole-v1
"""

from dataclasses import dataclass

import tensorflow as tf
from keras.layers import GlobalAveragePooling1D, Reshape

from tapewright.rl.algorithms import DQN, DQNSettings, EpsilonGreedy, Objective, Policy, losses


@dataclass(frozen=True, kw_only=True)
class QRDQNSettings(DQNSettings):
    quantiles: int = 16


class QRDQN(DQN):
    settings_type = QRDQNSettings

    def build(self):
        count, options = self.settings.quantiles, self.actions.options
        self.q = self.networks.default("q", count * options)
        self.target_q = self.networks.default("target_q", count * options)
        self.target_q.follow(self.q)
        means = self.q.then(Reshape((count, options)), GlobalAveragePooling1D())
        policy = Policy(self.networks, EpsilonGreedy(self.settings.final_epsilon), means)
        return policy, [Objective("q", self.loss, [self.q], self.target)]

    def quantiles(self, outputs, actions):
        """Those of the given actions: (batch, quantiles)."""
        every = tf.reshape(outputs, (-1, self.settings.quantiles, self.actions.options))
        return tf.reduce_sum(every * tf.one_hot(actions, self.actions.options)[:, None], axis=2)

    def target(self, batch):
        means = losses.legal(self.policy.network(batch.next_observations), batch.next_masks)
        following = self.quantiles(self.target_q(batch.next_observations), tf.argmax(means, axis=1))
        return tf.stop_gradient(batch.rewards[:, None] + batch.discounts[:, None] * following)

    def loss(self, batch):
        estimates = self.quantiles(self.q(batch.observations, training=True), batch.actions[:, 0])
        errors = self.target(batch)[:, None, :] - estimates[:, :, None]  # each target from each estimate
        levels = (tf.range(self.settings.quantiles, dtype=tf.float32) + 0.5) / self.settings.quantiles
        huber = tf.where(tf.abs(errors) < 1, 0.5 * errors**2, tf.abs(errors) - 0.5)
        self.report("mean_q", estimates)
        return tf.reduce_mean(tf.abs(levels[:, None] - tf.cast(errors < 0, tf.float32)) * huber)
