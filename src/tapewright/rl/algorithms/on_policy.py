"""What algorithms share that learn from each rollout once and then drop it."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.common import Array, State, Tensor
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning.returns import RewardNormalizer, lambda_returns
from tapewright.rl.settings import Count, Fraction, Settings


@dataclass(frozen=True, kw_only=True)
class OnPolicySettings(Settings):
    num_envs: Count = 8
    rollout_steps: Count = 128
    epochs: Count = 1
    """Passes over each rollout."""
    batch_size: Count = 256
    trace_decay: Fraction = 0.95
    """λ, from one-step targets at 0 to whole discounted returns at 1."""
    normalize_rewards: bool = False


class Experience(NamedTuple):
    observations: Tensor
    actions: Tensor
    outputs: Tensor
    """The policy network's, when it acted."""
    returns: Tensor
    advantages: Tensor


S = TypeVar("S", bound=OnPolicySettings)


class OnPolicy(Algorithm[S]):
    @abstractmethod
    def values(self, observations: Array, outputs: list[Array]) -> Array:
        """Each state's value. `outputs` are those that `policy.forward` gave for these observations."""

    @cached_property
    def _normalize_rewards(self) -> RewardNormalizer:
        return RewardNormalizer(self.settings.num_envs, self.settings.gamma)

    def act(self, observations: Array) -> tuple[Array, list[Array]]:
        outputs = self.policy.forward(observations)
        return self.policy.distribution.sample(outputs[0], self.rng), outputs

    def learn(self, rollout: Rollout) -> None:
        if not (valid := np.flatnonzero(rollout.valid)).size:
            return
        observations, actions, *outputs = map(
            _by_sample, (rollout.observations[:-1], rollout.actions, *rollout.outputs)
        )
        values = self.values(observations, outputs)
        returns = self._returns(rollout, values.reshape(rollout.rewards.shape)).ravel()
        columns = observations, actions, outputs[0], returns, returns - values
        # Samples are repeated to fill the place of reset steps, so that every round has one shape to compile.
        size = min(self.settings.batch_size, returns.size)
        shape = (round(returns.size / size), size)
        epochs = [np.resize(self.rng.permutation(valid), shape) for _ in range(self.settings.epochs)]
        self.learner.update(
            lambda rows: Experience(*(column[rows] for column in columns)),
            np.concatenate(epochs),
            self.learning_rate,
        )

    def _returns(self, rollout: Rollout, values: Array) -> Array:
        settings, rewards = self.settings, rollout.rewards
        if settings.normalize_rewards:
            rewards = self._normalize_rewards(rewards, rollout.ended | ~rollout.valid)
        last = np.array([*rollout.observations[-1], *rollout.final.values()])
        unseen = self.values(last, self.policy.forward(last))
        next_values = np.concatenate([values[1:], unseen[None, : settings.num_envs]])
        for where, value in zip(rollout.final, unseen[settings.num_envs :], strict=True):
            next_values[where] = value
        discounts = np.where(rollout.terminated, 0, settings.gamma)
        return lambda_returns(rewards, discounts, next_values, rollout.ended, settings.trace_decay)

    def example_batch(self, size: int, rng: np.random.Generator) -> Experience:
        observations = self.networks.observations.examples(size)
        outputs = np.zeros(self.policy.network(observations).shape, np.float32)
        returns, advantages = rng.standard_normal((2, size), np.float32)
        return Experience(observations, self.actions.random(size, rng), outputs, returns, advantages)

    def state(self) -> State:
        return super().state() | {"rewards": self._normalize_rewards.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._normalize_rewards.restore(state["rewards"])


def _by_sample(series: Array) -> Array:
    return series.reshape(-1, *series.shape[2:])
