"""DQN: regress each action's value to the reward plus the best value that follows, on replayed steps.

Mnih et al., "Human-Level Control through Deep Reinforcement Learning", 2015, with the double estimate of van
Hasselt et al., 2016, and the dueling network of Wang et al., 2016.
"""

from __future__ import annotations

from dataclasses import dataclass

import tensorflow as tf

from tapewright.rl.algorithms.off_policy import OffPolicy
from tapewright.rl.common import Array, Tensor
from tapewright.rl.learning import losses
from tapewright.rl.learning.objective import Objective
from tapewright.rl.learning.replay import OffPolicySettings, Transitions
from tapewright.rl.networks.distributions import EpsilonGreedy
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Count, Fraction, Settings


@dataclass(frozen=True, kw_only=True)
class EpsilonSettings(Settings):
    exploration_fraction: Fraction = 0.2
    """The part of the run over which the share of random actions falls from 1 to `final_epsilon`."""
    final_epsilon: Fraction = 0.05

    def epsilon(self, progress: float) -> float:
        if progress >= self.exploration_fraction:
            return self.final_epsilon
        return 1 + (self.final_epsilon - 1) * progress / self.exploration_fraction


@dataclass(frozen=True, kw_only=True)
class DQNSettings(OffPolicySettings, EpsilonSettings):
    target_network: bool = True
    target_every: Count = 256
    """Steps between copies into the target network."""
    double: bool = True
    dueling: bool = True
    n_step: Count = 3
    rollout_steps: Count = 64
    updates: Count = 16
    layer_norm: bool = True
    """Without it, the values run away as soon as the target network is turned off."""


class DQN(OffPolicy[DQNSettings]):
    settings_type = DQNSettings
    needs = "Discrete"

    def build(self) -> tuple[Policy, list[Objective]]:
        self.q = self.target_q = self.networks.q("q", self.settings.dueling)
        if self.settings.target_network:
            self.target_q = self.networks.q("target_q", self.settings.dueling)
            self.target_q.follow(self.q)
        policy = Policy(self.networks, EpsilonGreedy(self.settings.final_epsilon), self.q)
        return policy, [Objective("q", self.loss, [self.q], self.target)]

    def explore(self, outputs: Array) -> Array:
        return EpsilonGreedy(self.settings.epsilon(self.progress)).sample(outputs, self.rng)

    def update(self, slots: Array) -> None:
        settings = self.settings
        is_due = (self.step + settings.rollout_size) % settings.target_every < settings.rollout_size
        if is_due and settings.target_network:
            self.target_q.follow(self.q)
        super().update(slots)

    def target(self, batch: Transitions) -> Tensor:
        next_q = ranking = self.target_q(batch.next_observations)
        if self.settings.double and self.settings.target_network:
            # The largest of noisy estimates is too large. So one network chooses, and the other values.
            ranking = self.q(batch.next_observations)
        best = tf.argmax(losses.legal(ranking, batch.next_masks), axis=1)
        return losses.td_target(batch.rewards, batch.discounts, losses.chosen(next_q, best))

    def loss(self, batch: Transitions) -> Tensor:
        values = losses.chosen(self.q(batch.observations, training=True), batch.actions[:, 0])
        targets = self.target(batch)
        self.report("mean_q", values)
        self.report("td_error", tf.abs(targets - values))
        return losses.huber_error(values, targets, batch.weights)
