"""PPO: a policy gradient that may reuse each rollout, because it stops pulling once the policy has moved."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from tapewright.rl.algorithms.on_policy import Experience
from tapewright.rl.algorithms.policy_gradient import PolicyGradient, PolicyGradientSettings
from tapewright.rl.common import State, Tensor
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning import losses
from tapewright.rl.learning.objective import Objective
from tapewright.rl.policy import Policy
from tapewright.rl.settings import Count, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class PPOSettings(PolicyGradientSettings):
    clip_range: Positive = 0.2
    anneal_clip_range: bool = False
    target_kl: Weight = 0.0
    """Adapt the learning rate so that each round moves the policy about this far. 0 leaves it alone."""
    epochs: Count = 10
    learning_rate: Positive = 5e-4
    normalize_observations: bool = True


class PPO(PolicyGradient[PPOSettings]):
    settings_type = PPOSettings

    def build(self) -> tuple[Policy, list[Objective]]:
        self.clip = tf.Variable(self.settings.clip_range, trainable=False)
        self.rate_factor = 1.0
        return super().build()

    def policy_loss(self, log_probs: Tensor, advantages: Tensor, batch: Experience) -> Tensor:
        old_log_probs = self.distribution.log_prob(batch.outputs, batch.actions)
        return losses.clipped_surrogate(log_probs, old_log_probs, advantages, self.clip)

    @property
    def learning_rate(self) -> float:
        return super().learning_rate * self.rate_factor

    def learn(self, rollout: Rollout) -> None:
        if self.settings.anneal_clip_range:
            self.clip.assign(self.settings.clip_range * (1 - self.progress))
        super().learn(rollout)
        if target := self.settings.target_kl:
            moved = self._divergence(rollout)
            change = 1 / 1.5 if moved > 2 * target else 1.5 if moved < target / 2 else 1.0
            self.rate_factor = min(max(self.rate_factor * change, 0.01), 10.0)

    def _divergence(self, rollout: Rollout) -> float:
        """An estimate of the KL divergence from the policy that acted to today's, on a sample of steps."""
        where = tuple(self.rng.integers(size, size=512) for size in rollout.rewards.shape)
        self.policy.forward.refresh()
        new, old = (
            self.distribution.log_prob(outputs, rollout.actions[where])
            for outputs in (self.policy.forward(rollout.observations[where])[0], rollout.outputs[0][where])
        )
        return float(np.mean(np.expm1(new - old) - (new - old)))

    def state(self) -> State:
        return super().state() | {"rate_factor": self.rate_factor}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.rate_factor = state["rate_factor"]
