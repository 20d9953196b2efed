"""What REINFORCE and PPO share: a stochastic policy, an entropy bonus and a learned baseline."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
import tensorflow as tf

from tapewright.rl.algorithms.on_policy import Experience, OnPolicy, OnPolicySettings
from tapewright.rl.common import Array, Tensor
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning import losses
from tapewright.rl.learning.objective import Objective
from tapewright.rl.networks.distributions import Categorical, Gaussian
from tapewright.rl.networks.forward import Forward
from tapewright.rl.networks.network import Network, together
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Positive, Weight


@dataclass(frozen=True, kw_only=True)
class PolicyGradientSettings(OnPolicySettings):
    entropy_weight: Weight = 0.0
    value_weight: Positive = 0.5
    shared_torso: bool = False
    """One default network under both the policy and the value."""
    initial_std: Positive = 0.6
    """Of continuous actions, where 1 is half their range."""
    normalize_advantages: bool = True
    normalize_rewards: bool = True
    max_gradient_norm: Weight = 0.5
    adam_epsilon: Positive = 1e-5
    activation: Literal["relu", "tanh"] = "tanh"
    initializer: Literal["uniform", "orthogonal"] = "orthogonal"


S = TypeVar("S", bound=PolicyGradientSettings)


class PolicyGradient(OnPolicy[S]):
    @property
    def has_baseline(self) -> bool:
        return True

    def build(self) -> tuple[Policy, list[Objective]]:
        actions, policy = self.actions, self.networks.policy(self.settings.initial_std)
        self.distribution = Categorical(actions.choices) if actions.choices else Gaussian(actions.size)
        self.trained: list[Network] = [policy]
        self.critic: Forward | None = None
        objectives = [Objective("policy", self.loss, self.trained)]
        if self.has_baseline:
            self.value = self.networks.value(policy if self.settings.shared_torso else None)
            if self.value.shares_weights_with(policy):
                self.trained.append(self.value)
            else:  # then acting does not need it, and it learns by itself
                self.critic = Forward(self.value)
                objectives.append(Objective("value", self.value_loss, [self.value], apart=True))
        return Policy(self.networks, self.distribution, *self.trained), objectives

    def learn(self, rollout: Rollout) -> None:
        if self.critic:
            self.learner.wait()
            self.critic.refresh()
        super().learn(rollout)

    def values(self, observations: Array, outputs: list[Array]) -> Array:
        if not self.has_baseline:
            return np.zeros(len(observations), np.float32)
        return (self.critic(observations) if self.critic else outputs)[-1][:, 0]

    def value_loss(self, batch: Experience) -> Tensor:
        return self._value_error(self.value(batch.observations, training=True), batch)

    def _value_error(self, values: Tensor, batch: Experience) -> Tensor:
        return self.settings.value_weight * losses.squared_error(values[:, 0], batch.returns)

    def loss(self, batch: Experience) -> Tensor:
        outputs, *baseline = together(self.trained, batch.observations, training=True)
        advantages = batch.advantages
        if self.settings.normalize_advantages and advantages.shape[0] > 1:
            advantages = losses.standardize(advantages)
        loss = self.policy_loss(self.distribution.log_prob(outputs, batch.actions), advantages, batch)
        if self.settings.entropy_weight:
            loss -= self.settings.entropy_weight * tf.reduce_mean(self.distribution.entropy(outputs))
        if baseline:
            loss += self._value_error(baseline[0], batch)
        return loss

    @abstractmethod
    def policy_loss(self, log_probs: Tensor, advantages: Tensor, batch: Experience) -> Tensor: ...
