"""TD3: DDPG with three guards against an actor that exploits its critic's errors.

The lower of two critics sets the target, the target's action is blurred so that narrow peaks do not count,
and the actor waits for the critics to settle.

Fujimoto et al., "Addressing Function Approximation Error in Actor-Critic Methods", 2018.
"""

from __future__ import annotations

from dataclasses import dataclass

import tensorflow as tf

from tapewright.rl.algorithms.ddpg import DDPG, DDPGSettings
from tapewright.rl.common import Tensor
from tapewright.rl.learning import losses
from tapewright.rl.learning.replay import Transitions
from tapewright.rl.settings import Count, Weight


@dataclass(frozen=True, kw_only=True)
class TD3Settings(DDPGSettings):
    target_noise: Weight = 0.2
    target_noise_clip: Weight = 0.5
    policy_delay: Count = 2


class TD3(DDPG[TD3Settings]):
    settings_type = TD3Settings
    critic_count = 2

    def target(self, batch: Transitions) -> Tensor:
        limit = self.settings.target_noise_clip
        blur = tf.clip_by_value(self.settings.target_noise * batch.noise[:, 0], -limit, limit)
        next_actions = tf.clip_by_value(self.target_actor(batch.next_observations) + blur, -1.0, 1.0)
        next_values = self.critics.target_value(batch.next_observations, next_actions)
        return losses.td_target(batch.rewards, batch.discounts, next_values)
