"""REINFORCE: make each action more likely in proportion to the discounted return that followed it.

Williams, "Simple Statistical Gradient-Following Algorithms for Connectionist Reinforcement Learning", 1992.
"""

from __future__ import annotations

from dataclasses import dataclass

import tensorflow as tf

from tapewright.rl.algorithms.actor_critic import ActorCritic, ActorCriticSettings
from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.common import Tensor
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning import losses
from tapewright.rl.learning.experience import Experience, Returns, explained_variance, minibatches
from tapewright.rl.learning.objective import Objective
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Count, Fraction, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class ReinforceSettings(ActorCriticSettings):
    baseline: bool = True
    """Learn each state's value, to subtract from returns and to stand in for the rest of a cut episode."""
    steps: Count = 500_000
    batch_size: Count = 1_024
    trace_decay: Fraction = 1.0
    learning_rate: Positive = 3e-3
    entropy_weight: Weight = 0.01


class Reinforce(Algorithm[ReinforceSettings]):
    settings_type = ReinforceSettings

    def build(self) -> tuple[Policy, list[Objective]]:
        self.model = ActorCritic(self.networks, self.settings, has_value=self.settings.baseline)
        self.distribution = self.model.distribution
        self.returns = Returns(self.settings, self.model.policy, self.model.values)
        return self.model.policy, self.model.objectives(self.policy_loss, self.value_loss)

    def learn(self, rollout: Rollout) -> None:
        experience = self.returns.of(rollout)
        if self.settings.baseline:
            self.report("explained_variance", explained_variance(experience, rollout))
        rows = minibatches(rollout, self.settings.epochs, self.settings.batch_size, self.rng)
        self.learner.update(experience.take, rows, self.learning_rate)

    def policy_loss(self, outputs: Tensor, batch: Experience) -> Tensor:
        advantages = batch.advantages
        if self.settings.normalize_advantages:
            advantages = losses.standardize(advantages)
        loss = losses.policy_gradient(self.distribution.log_prob(outputs, batch.actions), advantages)
        entropy = tf.reduce_mean(self.distribution.entropy(outputs))
        self.report("entropy", entropy)
        return loss - self.settings.entropy_weight * entropy

    def value_loss(self, values: Tensor, batch: Experience) -> Tensor:
        return self.settings.value_weight * losses.squared_error(values, batch.returns)
