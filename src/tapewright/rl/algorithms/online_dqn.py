"""Q-learning with no replay and no target network.

Many environments at once take the place of replay, and layer normalisation and λ-returns keep the values from
chasing themselves (Gallici et al., "Simplifying Deep Temporal Difference Learning", 2025).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.algorithms.dqn import EpsilonSettings
from tapewright.rl.common import Array, Tensor
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning import losses
from tapewright.rl.learning.experience import Experience, OnPolicySettings, Returns, minibatches
from tapewright.rl.learning.objective import Objective
from tapewright.rl.networks.distributions import EpsilonGreedy
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Count, Fraction, Natural


@dataclass(frozen=True, kw_only=True)
class OnlineDQNSettings(OnPolicySettings, EpsilonSettings):
    steps: Count = 500_000
    num_envs: Count = 32
    rollout_steps: Count = 32
    epochs: Count = 4
    trace_decay: Fraction = 0.65
    hidden: tuple[Count, ...] = (128, 128)
    layer_norm: bool = True
    anneal: bool = True
    eval_every: Natural = 20_000


class OnlineDQN(Algorithm[OnlineDQNSettings]):
    settings_type = OnlineDQNSettings
    needs = "Discrete"

    def build(self) -> tuple[Policy, list[Objective]]:
        self.q = self.networks.q()
        policy = Policy(self.networks, EpsilonGreedy(self.settings.final_epsilon), self.q)
        self.returns = Returns(self.settings, policy, lambda _, outputs: np.max(outputs[0], axis=-1))
        return policy, [Objective("q", self.loss, [self.q])]

    def explore(self, outputs: Array) -> Array:
        return EpsilonGreedy(self.settings.epsilon(self.progress)).sample(outputs, self.rng)

    def learn(self, rollout: Rollout) -> None:
        rows = minibatches(rollout, self.settings.epochs, self.settings.batch_size, self.rng)
        self.learner.update(self.returns.of(rollout).take, rows, self.learning_rate)

    def loss(self, batch: Experience) -> Tensor:
        values = losses.chosen(self.q(batch.observations, training=True), batch.actions[:, 0])
        self.report("mean_q", values)
        self.report("td_error", tf.abs(batch.returns - values))
        return losses.squared_error(values, batch.returns)
