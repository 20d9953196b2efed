"""A rollout made ready to be learned from once: with returns and advantages, and shuffled into batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tapewright.rl.common import Array, State, Tensor
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning.returns import RewardNormalizer, lambda_returns
from tapewright.rl.policy import Policy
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
    learn_while_acting: bool = False
    """Learn from each rollout while the next is collected, which acts on weights that are one round old."""


class Experience(NamedTuple):
    observations: Tensor
    masks: Tensor
    actions: Tensor
    outputs: Tensor
    """The policy network's, when it acted."""
    returns: Tensor
    advantages: Tensor

    def take(self, rows: Array) -> Experience:
        return Experience(*(column[rows] for column in self))


class Returns:
    """Generalised advantage estimation (Schulman et al., 2016)."""

    def __init__(
        self, settings: OnPolicySettings, policy: Policy, values: Callable[[Array, list[Array]], Array]
    ) -> None:
        """`values` gives each state's, from the observations and from the policy's `outputs` for them."""
        self._settings, self._policy, self._values = settings, policy, values
        self._normalize = RewardNormalizer(settings.num_envs, settings.gamma)

    def of(self, rollout: Rollout) -> Experience:
        series = rollout.observations[:-1], rollout.masks[:-1], rollout.actions, *rollout.outputs
        observations, masks, actions, *outputs = (
            each.reshape(rollout.rewards.size, *each.shape[2:]) for each in series
        )
        values = self._values(observations, outputs)
        returns = self._returns(rollout, values.reshape(rollout.rewards.shape)).ravel()
        return Experience(observations, masks, actions, outputs[0], returns, returns - values)

    def _returns(self, rollout: Rollout, values: Array) -> Array:
        settings, rewards = self._settings, rollout.rewards
        if settings.normalize_rewards:
            rewards = self._normalize(rewards, rollout.ended | ~rollout.valid)
        ends = [*zip(rollout.observations[-1], rollout.masks[-1], strict=True), *rollout.final.values()]
        last, masks = map(np.array, zip(*ends, strict=True))
        unseen = self._values(last, self._policy.outputs(last, masks))
        next_values = np.concatenate([values[1:], unseen[None, : settings.num_envs]])
        for where, value in zip(rollout.final, unseen[settings.num_envs :], strict=True):
            next_values[where] = value
        discounts = np.where(rollout.terminated, 0, settings.gamma)
        return lambda_returns(rewards, discounts, next_values, rollout.ended, settings.trace_decay)

    def state(self) -> State:
        return self._normalize.state()

    def restore(self, state: State) -> None:
        self._normalize.restore(state)


def minibatches(rollout: Rollout, epochs: int, batch_size: int, rng: np.random.Generator) -> Array:
    """A row of samples for each update.

    Samples are repeated to fill the place of reset steps, so that every round has one shape to compile.
    """
    valid, size = np.flatnonzero(rollout.valid), min(batch_size, rollout.valid.size)
    shape = (round(rollout.valid.size / size), size)
    return np.concatenate([np.resize(rng.permutation(valid), shape) for _ in range(epochs)])


def explained_variance(experience: Experience, rollout: Rollout) -> float:
    """1 if the values foretold the returns, 0 if a constant would have done as well, NaN if none differ."""
    valid = rollout.valid.ravel()
    spread = experience.returns[valid].var(dtype=np.float64)
    return float(1 - experience.advantages[valid].var(dtype=np.float64) / spread) if spread else np.nan
