"""The two networks of REINFORCE and PPO: a stochastic policy, and a value that may share its torso."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tapewright.rl.common import Array, Tensor
from tapewright.rl.learning import losses
from tapewright.rl.learning.experience import Experience, OnPolicySettings
from tapewright.rl.learning.objective import Objective
from tapewright.rl.networks.distributions import Categorical, Gaussian, Joint
from tapewright.rl.networks.factory import Networks
from tapewright.rl.networks.forward import Forward
from tapewright.rl.networks.network import together
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Positive, Weight

Loss = Callable[[Tensor, Experience], Tensor]
"""Of a network's outputs for a batch."""


@dataclass(frozen=True, kw_only=True)
class ActorCriticSettings(OnPolicySettings):
    entropy_weight: Weight = 0.0
    value_weight: Positive = 0.5
    value_rate_factor: Positive = 1.0
    """The learning rate of a value network that shares nothing, as a multiple of the policy's."""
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


class ActorCritic:
    def __init__(self, networks: Networks, settings: ActorCriticSettings, *, has_value: bool = True) -> None:
        actions, self.actor = networks.actions, networks.policy(settings.initial_std)
        discrete, continuous = Categorical(actions.choices), Gaussian(actions.continuous)
        self.distribution: Categorical | Gaussian | Joint = discrete if actions.choices else continuous
        if actions.choices and actions.continuous:
            self.distribution = Joint(discrete, continuous)
        self.value = networks.value(self.actor if settings.shared_torso else None) if has_value else None
        self._settings, self._together, self._apart = settings, [self.actor], None
        if self.value and self.value.shares_weights_with(self.actor):
            self._together.append(self.value)
        elif self.value:  # then acting does not need it, and it learns by itself
            self._apart = Forward(self.value)
        self.policy = Policy(networks, self.distribution, *self._together)

    def values(self, observations: Array, outputs: list[Array]) -> Array:
        """For `Returns`."""
        if self.value is None:
            return np.zeros(len(observations), np.float32)
        return (self._apart(observations) if self._apart else outputs)[-1][:, 0]

    def objectives(self, policy_loss: Loss, value_loss: Loss) -> list[Objective]:
        """Networks that share weights get one optimizer, and the sum of the two losses."""

        def of_the_policy(batch: Experience) -> Tensor:
            outputs, *values = together(self._together, batch.observations, training=True)
            loss = policy_loss(losses.legal(outputs, batch.masks), batch)
            return loss + value_loss(values[0][:, 0], batch) if values else loss

        def of_the_value(batch: Experience) -> Tensor:
            assert self.value
            return value_loss(self.value(batch.observations, training=True)[:, 0], batch)

        objectives = [Objective("policy", of_the_policy, self._together)]
        if self.value and self._apart:
            factor = self._settings.value_rate_factor
            objectives.append(Objective("value", of_the_value, [self.value], rate_factor=factor, apart=True))
        return objectives
