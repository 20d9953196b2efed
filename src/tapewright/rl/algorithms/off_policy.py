"""What algorithms share that learn from a replay buffer."""

from __future__ import annotations

from functools import cached_property, partial
from typing import ClassVar, TypeVar

import numpy as np

from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.common import Array
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning.replay import OffPolicySettings, Replay, Transitions
from tapewright.rl.settings import Settings

S = TypeVar("S", bound=OffPolicySettings)

LARGEST_SCALED_REWARD = 50.0


class OffPolicy(Algorithm[S]):
    settings_type: ClassVar[type[Settings]] = OffPolicySettings
    replay_type: ClassVar[type[Replay]] = Replay

    @cached_property
    def replay(self) -> Replay:
        """Not before it is needed, since a policy that is only loaded has no use for one."""
        return self.replay_type(self.settings, self.networks.observations, self.actions)

    def act(self, observations: Array, masks: Array) -> tuple[Array, list[Array]]:
        if self.step < self.settings.learning_starts and not self.is_pretrained:
            return self.actions.random(len(observations), self.rng, masks), []
        return self.explore(self.policy.outputs(observations, masks)[0]), []

    def before_rollout(self) -> None:
        settings = self.settings
        if self.step and self.step + settings.rollout_size > settings.learning_starts:
            if settings.reward_size and self.largest_reward:
                self._fit_rewards()
            self.update(self.replay.draw((settings.updates, settings.batch_size), self.rng))

    def update(self, slots: Array) -> None:
        """One round: an update for each row of slots."""
        self.learner.update(partial(self.replay.read, rng=self.rng), slots, self.learning_rate)

    def learn(self, rollout: Rollout) -> None:
        self.replay.add(rollout)

    def example_batch(self, size: int, rng: np.random.Generator) -> Transitions:
        before, after = np.split(self.networks.observations.examples(2 * size), 2)
        masks = np.ones((size, self.actions.options * self.settings.action_mask), bool)
        rewards, discounts = rng.random((2, size), np.float32)
        noise = rng.standard_normal((size, 2, self.actions.continuous), np.float32)
        actions, weights = self.actions.random(size, rng), np.ones(size, np.float32)
        return Transitions(before, masks, actions, rewards, discounts, after, masks, noise, weights)

    def _fit_rewards(self) -> None:
        """A change of scale makes all the values wrong, so only a far larger reward brings a second."""
        factor = self.reward_factor or self.settings.reward_size / self.replay.typical_reward()
        self.reward_factor = self.replay.reward_factor = min(
            factor, LARGEST_SCALED_REWARD / self.largest_reward
        )

    def cut_episodes(self) -> None:
        self.replay.cut_episodes()
