"""PPO: a policy gradient that may reuse each rollout, because it stops pulling once the policy has moved.

Schulman et al., "Proximal Policy Optimization Algorithms", 2017.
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
from tapewright.rl.settings import Count, Positive, Weight


@dataclass(frozen=True, kw_only=True)
class PPOSettings(ActorCriticSettings):
    clip_range: Positive = 0.2
    anneal_clip_range: bool = False
    target_kl: Weight = 0.0
    """Adapt the learning rate so that each round moves the policy about this far. 0 leaves it alone."""
    epochs: Count = 10
    learning_rate: Positive = 5e-4
    normalize_observations: bool = True


class PPO(Algorithm[PPOSettings]):
    settings_type = PPOSettings

    def build(self) -> tuple[Policy, list[Objective]]:
        self.model = ActorCritic(self.networks, self.settings)
        self.distribution = self.model.distribution
        self.returns = Returns(self.settings, self.model.policy, self.model.values)
        self.clip = tf.Variable(self.settings.clip_range, trainable=False)
        self.rate_factor = 1.0
        return self.model.policy, self.model.objectives(self.policy_loss, self.value_loss)

    def learn(self, rollout: Rollout) -> None:
        settings, experience = self.settings, self.returns.of(rollout)
        self.report("explained_variance", explained_variance(experience, rollout))
        if settings.anneal_clip_range:
            self.clip.assign(settings.clip_range * (1 - self.progress))
        rows = minibatches(rollout, settings.epochs, settings.batch_size, self.rng)
        self.learner.update(experience.take, rows, self.learning_rate * self.rate_factor)
        if settings.target_kl:
            self.adapt_rate(rollout)

    def policy_loss(self, outputs: Tensor, batch: Experience) -> Tensor:
        log_probs = self.distribution.log_prob(outputs, batch.actions)
        old_log_probs = self.distribution.log_prob(batch.outputs, batch.actions)
        entropy = tf.reduce_mean(self.distribution.entropy(outputs))
        self.report("entropy", entropy)
        self.report("kl", losses.divergence(log_probs, old_log_probs))
        self.report("clip_fraction", tf.abs(tf.exp(log_probs - old_log_probs) - 1) > self.clip)
        advantages = batch.advantages
        if self.settings.normalize_advantages:
            advantages = losses.standardize(advantages)
        loss = losses.clipped_surrogate(log_probs, old_log_probs, advantages, self.clip)
        return loss - self.settings.entropy_weight * entropy if self.settings.entropy_weight else loss

    def value_loss(self, values: Tensor, batch: Experience) -> Tensor:
        return self.settings.value_weight * losses.squared_error(values, batch.returns)

    def adapt_rate(self, rollout: Rollout) -> None:
        """By how far the policy has moved from the one that acted, on a sample of steps."""
        where = tuple(self.rng.integers(size, size=512) for size in rollout.rewards.shape)
        today = self.policy.outputs(rollout.observations[where], rollout.masks[where])[0]
        new = self.distribution.log_prob(today, rollout.actions[where])
        old = self.distribution.log_prob(rollout.outputs[0][where], rollout.actions[where])
        moved, target = float(losses.divergence(new, old)), self.settings.target_kl
        change = 1 / 1.5 if moved > 2 * target else 1.5 if moved < target / 2 else 1.0
        self.rate_factor = min(max(self.rate_factor * change, 0.01), 10.0)
