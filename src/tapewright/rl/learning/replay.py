"""The replay buffer: a ring of transitions for each environment, read back as n-step transitions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tapewright.rl.common import Array, State, Tensor
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.observations import Mixed, Observations
from tapewright.rl.interaction.rollout import Rollout
from tapewright.rl.learning.frames import FrameStacks
from tapewright.rl.settings import Count, Natural, Settings, Weight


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
    reward_size: Weight = 0.0
    """Scale rewards so that those of the first rollouts are this large on average. 0 leaves them alone."""
    hidden: tuple[Count, ...] = (128, 128)
    eval_every: Natural = 5_000


class Transitions(NamedTuple):
    observations: Tensor
    masks: Tensor
    actions: Tensor
    rewards: Tensor
    """Discounted and summed over up to n steps."""
    discounts: Tensor
    """What the value of `next_observations` is multiplied by: 0 after a termination."""
    next_observations: Tensor
    next_masks: Tensor
    noise: Tensor
    """Standard normal, (batch, 2, action dimensions), for losses that sample actions."""
    weights: Tensor
    """Of each sample in the critic's loss. They are 1 unless a replay says otherwise."""


class Replay:
    """Slot `row * num_envs + env` holds one transition, so an environment's next is `num_envs` further on."""

    def __init__(self, settings: OffPolicySettings, observations: Observations, actions: Actions) -> None:
        self.settings, self._num_envs = settings, settings.num_envs
        self._rows = max(
            1, min(settings.buffer_size, settings.steps + settings.rollout_size) // self._num_envs
        )
        self._added = np.zeros(self._num_envs, np.int64)
        self.capacity = slots = self._rows * self._num_envs
        is_large = observations.images or isinstance(observations, Mixed)
        self._frames = FrameStacks(slots, self._num_envs) if is_large else None
        self.reward_factor = 1.0
        """Applied on reading, so that it may change."""
        self._noise_size = actions.continuous
        self._columns = {
            "actions": np.zeros((slots, actions.size), np.float32 if actions.continuous else np.int32),
            "rewards": np.zeros(slots, np.float32),
            "terminated": np.zeros(slots, bool),
            "ended": np.zeros(slots, bool),
            "masks": np.zeros((slots, 2, actions.options * settings.action_mask), bool),
        }
        if self._frames is None:
            self._columns["pairs"] = np.zeros((slots, 2, *observations.shape), observations.dtype)

    def add(self, rollout: Rollout) -> Array:
        """Returns the slots that it has filled."""
        valid, columns = rollout.valid, self._columns
        slots: Array = self._slot(self._added + valid.cumsum(axis=0) - 1, np.arange(self._num_envs))[valid]
        self._added += valid.sum(axis=0)
        for name in ("actions", "rewards", "terminated", "ended"):
            columns[name][slots] = getattr(rollout, name)[valid]
        successors, next_masks = rollout.successors()
        before, after = rollout.observations[:-1][valid], successors[valid]
        if self._frames is None:
            columns["pairs"][slots, 0], columns["pairs"][slots, 1] = before, after
        else:
            self._frames.put(slots, before, after)
        if next_masks.size:
            columns["masks"][slots, 0], columns["masks"][slots, 1] = (
                rollout.masks[:-1][valid],
                next_masks[valid],
            )
        return slots

    def cut_episodes(self) -> None:
        """What is added next does not continue what was added last."""
        self._columns["ended"][self._newest()] = True

    def typical_reward(self) -> float:
        """The mean size of those that are not 0, or 1 if it holds none."""
        sizes = np.abs(self._columns["rewards"])
        return float(sizes[sizes > 0].mean(dtype=np.float64)) if sizes.any() else 1.0

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Filled slots, each as likely as any other."""
        envs = rng.integers(self._num_envs, size=shape)
        return self._slot(rng.integers(np.minimum(self._added, self._rows)[envs]), envs)

    def read(self, slots: Array, rng: np.random.Generator) -> Transitions:
        columns, last, gamma = self._columns, slots, self.settings.gamma
        rewards, discounts = columns["rewards"][slots], np.full(slots.shape, gamma, np.float32)
        for _ in range(self.settings.n_step - 1):
            goes_on = ~columns["ended"][last] & (last != self._newest()[last % self._num_envs])
            last = np.where(goes_on, (last + self._num_envs) % self.capacity, last)
            rewards += goes_on * discounts * columns["rewards"][last]
            discounts[goes_on] *= gamma
        discounts[columns["terminated"][last]] = 0
        pairs = columns["pairs"] if self._frames is None else self._frames
        return Transitions(
            observations=pairs[slots, 0],
            masks=columns["masks"][slots, 0],
            actions=columns["actions"][slots],
            rewards=rewards * np.float32(self.reward_factor),
            discounts=discounts,
            next_observations=pairs[last, 1],
            next_masks=columns["masks"][last, 1],
            noise=rng.standard_normal((*slots.shape, 2, self._noise_size), np.float32),
            weights=np.ones(slots.shape, np.float32),
        )

    def state(self) -> State:
        used = min(self._rows, self._added.max()) * self._num_envs
        return {
            "added": self._added,
            "columns": {name: column[:used] for name, column in self._columns.items()},
            "frames": self._frames and self._frames.state(),
        }

    def restore(self, state: State) -> None:
        self._added = state["added"]
        for name, column in self._columns.items():
            if column.size:
                column[: len(state["columns"][name])] = state["columns"][name]
        if self._frames is not None:
            self._frames.restore(state["frames"])

    def _slot(self, rows: Array, envs: Array) -> Array:
        slots: Array = rows % self._rows * self._num_envs + envs
        return slots

    def _newest(self) -> Array:
        return self._slot(self._added - 1, np.arange(self._num_envs))
