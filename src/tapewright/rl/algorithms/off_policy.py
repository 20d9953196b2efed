"""What algorithms share that learn from a replay buffer."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.common import Array, State
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.interaction.stepper import Episode, Stepper
from tapewright.rl.learning.replay import Replay, Transitions
from tapewright.rl.settings import Count, Natural, Settings


@dataclass(frozen=True, kw_only=True)
class OffPolicySettings(Settings):
    steps: Count = 100_000
    rollout_steps: Count = 32
    updates: Count = 32
    """For each rollout."""
    batch_size: Count = 128
    buffer_size: Count = 200_000
    learning_starts: Natural = 1_000
    """Until this step, actions are random and nothing is updated."""
    n_step: Count = 1
    """Rewards summed into each target."""
    hidden: tuple[Count, ...] = (128, 128)
    eval_every: Natural = 5_000


S = TypeVar("S", bound=OffPolicySettings)


class OffPolicy(Algorithm[S]):
    @cached_property
    def replay(self) -> Replay:
        settings = self.settings
        capacity = min(settings.buffer_size, settings.steps + settings.rollout_size)
        action = self.actions.random(1, np.random.default_rng(0))[0]
        observations = self.networks.observations
        return Replay(capacity, settings.num_envs, observations, action, settings.gamma, settings.n_step)

    def act(self, observations: Array) -> tuple[Array, list[Array]]:
        if self.step < self.settings.learning_starts:
            return self.actions.random(len(observations), self.rng), []
        return self.explore(self.policy.forward(observations)[0]), []

    def explore(self, outputs: Array) -> Array:
        return self.policy.distribution.sample(outputs, self.rng)

    def advance(self, stepper: Stepper) -> list[Episode]:
        """Where acting needs no TensorFlow, earlier rollouts are replayed while this one is collected."""
        settings, forward = self.settings, self.policy.forward
        if self.step == 0 or self.step + settings.rollout_size <= settings.learning_starts:
            return super().advance(stepper)
        slots = self.replay.draw((settings.updates, settings.batch_size), self.rng)
        if forward.in_numpy and self.learner.fused:
            self.learner.begin(self._read(slots), self.learning_rate, before=forward.pin_weights)
        else:
            self.learner.update(self._read, slots, self.learning_rate)
            forward.refresh()
        return super().advance(stepper)

    def learn(self, rollout: Rollout) -> None:
        self.replay.add(rollout)

    def _read(self, slots: Array) -> Transitions:
        size = 0 if self.actions.choices else self.actions.size
        return self.replay.read(slots, self.rng.standard_normal((*slots.shape, 2, size), np.float32))

    def example_batch(self, size: int, rng: np.random.Generator) -> Transitions:
        before, after = np.split(self.networks.observations.examples(2 * size), 2)
        rewards, discounts = rng.random((2, size), np.float32)
        noise = rng.standard_normal((size, 2, self.actions.size), np.float32)
        return Transitions(before, self.actions.random(size, rng), rewards, discounts, after, noise)

    def state(self) -> State:
        return super().state() | {"replay": self.replay.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.replay.restore(state["replay"])

    def cut_episodes(self) -> None:
        self.replay.cut_episodes()
