"""SAC: maximise reward plus entropy, at a temperature that is learned to keep the entropy on target.

Haarnoja et al., "Soft Actor-Critic Algorithms and Applications", 2018.
"""

from __future__ import annotations

from dataclasses import dataclass

import tensorflow as tf

from tapewright.rl.algorithms.critics import Critics, at_a_bound
from tapewright.rl.algorithms.off_policy import OffPolicy
from tapewright.rl.common import Tensor
from tapewright.rl.learning import losses
from tapewright.rl.learning.objective import Objective
from tapewright.rl.learning.replay import OffPolicySettings, Transitions
from tapewright.rl.networks.distributions import Gaussian, SquashedGaussian
from tapewright.rl.networks.layers import Temperature
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Fraction, Positive


@dataclass(frozen=True, kw_only=True)
class SACSettings(OffPolicySettings):
    tau: Fraction = 0.005
    initial_temperature: Positive = 1.0
    target_entropy: float = -1.0
    """For each dimension of the action."""


class SAC(OffPolicy[SACSettings]):
    settings_type = SACSettings
    needs = "bounded Box"

    def build(self) -> tuple[Policy, list[Objective]]:
        self.distribution = SquashedGaussian(Gaussian(self.actions.size))
        self.actor = self.networks.policy(initial_std=1.0, state_dependent_std=True)
        self.critics = Critics(self.networks, 2)
        self.alpha = self.networks.add("temperature", Temperature(self.settings.initial_temperature))
        return Policy(self.networks, self.distribution, self.actor), [
            Objective("temperature", self.temperature_loss, [self.alpha]),
            Objective("critic", self.critic_loss, self.critics.trained, self.target, then=self.move_targets),
            Objective("policy", self.actor_loss, [self.actor]),
        ]

    @property
    def log_temperature(self) -> Tensor:
        return self.alpha.weights[0]

    def sample(self, observations: Tensor, noise: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        return self.distribution.reparameterize(self.actor(observations, training=training), noise)

    def target(self, batch: Transitions) -> Tensor:
        actions, log_probs = self.sample(batch.next_observations, batch.noise[:, 0])
        values = self.critics.target_value(batch.next_observations, actions)
        return losses.td_target(
            batch.rewards, batch.discounts, values - tf.exp(self.log_temperature) * log_probs
        )

    def critic_loss(self, batch: Transitions) -> Tensor:
        return self.critics.loss(batch, self.target(batch), self.report)

    def actor_loss(self, batch: Transitions) -> Tensor:
        actions, log_probs = self.sample(batch.observations, batch.noise[:, 1], training=True)
        values = self.critics.value(batch.observations, actions)
        self.report("entropy", -log_probs)
        self.report("temperature", tf.exp(self.log_temperature))
        self.report("saturation", at_a_bound(actions))
        return losses.soft_policy_loss(log_probs, values, tf.exp(self.log_temperature))

    def temperature_loss(self, batch: Transitions) -> Tensor:
        _, log_probs = self.sample(batch.observations, batch.noise[:, 1])
        target = self.settings.target_entropy * self.actions.size
        return losses.temperature_loss(self.log_temperature, log_probs, target)

    def move_targets(self) -> None:
        self.critics.move_targets(self.settings.tau)
