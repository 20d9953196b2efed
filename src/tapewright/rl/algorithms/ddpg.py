"""DDPG: a critic learns what each continuous action is worth, and an actor climbs the critic's slope.

Lillicrap et al., "Continuous Control with Deep Reinforcement Learning", 2016.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from tapewright.rl.algorithms.critics import Critics, at_a_bound
from tapewright.rl.algorithms.off_policy import OffPolicy
from tapewright.rl.common import Array, Tensor
from tapewright.rl.learning import losses
from tapewright.rl.learning.objective import Objective
from tapewright.rl.learning.replay import OffPolicySettings, Transitions
from tapewright.rl.networks.distributions import Noisy
from tapewright.rl.networks.factory import require_unit_range
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Count, Fraction, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class DDPGSettings(OffPolicySettings):
    tau: Fraction = 0.005
    """How far the target networks move towards the trained ones in each update."""
    action_noise: tuple[Weight, ...] = (0.1,)
    """The exploration's standard deviation, where 1 is half the range: one number, or one a dimension."""
    actor_rate_factor: Positive = 1.0
    """The actor's learning rate, as a multiple of the critic's."""
    policy_delay: Count = 1
    """Updates of the critic for each of the actor and the targets."""
    saturation_weight: Weight = 0.0
    """Of the penalty on an actor that drives its tanh to where it is flat. The default presets turn it on."""


S = TypeVar("S", bound=DDPGSettings)


class DDPG(OffPolicy[S]):
    settings_type = DDPGSettings
    needs = "bounded Box"
    critic_count = 1

    def build(self) -> tuple[Policy, list[Objective]]:
        self.actor, self.target_actor = self.networks.actor(), self.networks.actor("target_actor")
        self.target_actor.follow(self.actor)
        self.critics = Critics(self.networks, self.critic_count)
        critic = Objective("critic", self.critic_loss, self.critics.trained, self.target)
        actor = Objective(
            "actor",
            self.actor_loss,
            [self.actor],
            rate_factor=self.settings.actor_rate_factor,
            every=self.settings.policy_delay,
            then=self.move_targets,
        )
        return Policy(self.networks, Noisy(self.per_dimension("action_noise")), self.actor), [critic, actor]

    def explore(self, outputs: Array) -> Array:
        require_unit_range(outputs)
        return super().explore(outputs)

    def target(self, batch: Transitions) -> Tensor:
        next_actions = self.target_actor(batch.next_observations)
        next_values = self.critics.target_value(batch.next_observations, next_actions)
        return losses.td_target(batch.rewards, batch.discounts, next_values)

    def critic_loss(self, batch: Transitions) -> Tensor:
        return self.critics.loss(batch, self.target(batch), self.report)

    def actor_loss(self, batch: Transitions) -> Tensor:
        # The gradient runs through the critic into the action, but only the actor's optimizer takes a step.
        actions, drive = self.actor.with_drive(batch.observations)
        self.report("saturation", at_a_bound(actions))
        loss = losses.deterministic_policy_gradient(
            self.critics.trained[0](batch.observations, actions)[:, 0]
        )
        weight = self.settings.saturation_weight
        return weight * losses.saturation(drive) + loss if weight else loss

    def move_targets(self) -> None:
        self.target_actor.follow(self.actor, self.settings.tau)
        self.critics.move_targets(self.settings.tau)
