"""A stretch of experience from all environments, and how it is gathered."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tapewright.rl.common import Array, State
from tapewright.rl.interaction.stepper import Episode, Stepper


@dataclass
class Rollout:
    """Arrays are indexed by time, then by environment. `Step` explains the flags."""

    observations: Array
    """One more than there are steps: the last is where the next rollout starts."""
    masks: Array
    """For each of those, which choices were legal. They have no columns in a run without masks."""
    actions: Array
    outputs: list[Array]
    """What the networks said at each step, for algorithms that learn from it."""
    rewards: Array
    terminated: Array
    ended: Array
    valid: Array
    final: dict[tuple[int, int], tuple[Array, Array]]
    """The true successor and its mask, for each truncated step after which a new episode has opened."""
    episodes: list[Episode]

    def successors(self) -> tuple[Array, Array]:
        """The observation and the mask that each step led to. After a termination they never count."""
        observations, masks = self.observations[1:].copy(), self.masks[1:].copy()
        for where, (observation, mask) in self.final.items():
            observations[where], masks[where] = observation, mask
        return observations, masks


class Waiting:
    """A place for a rollout that has yet to be learned from, which checkpoints hold."""

    def __init__(self) -> None:
        self.rollout: Rollout | None = None

    def take(self) -> Rollout | None:
        rollout, self.rollout = self.rollout, None
        return rollout

    def state(self) -> State | None:
        if self.rollout is None:
            return None
        return vars(self.rollout) | {"final": list(self.rollout.final.items())}

    def restore(self, state: State | None) -> None:
        if state:
            episodes = [Episode(*each) for each in state["episodes"]]
            self.rollout = replace(Rollout(**state), final=dict(state["final"]), episodes=episodes)


def collect(
    stepper: Stepper, act: Callable[[Array, Array], tuple[Array, list[Array]]], length: int
) -> Rollout:
    observations = np.empty((length + 1, *stepper.observation.shape), stepper.observation.dtype)
    observations[0] = stepper.observation
    actions, outputs, steps, masks = [], [], [], [stepper.mask]
    for time in range(length):
        action, output = act(stepper.observation, stepper.mask)
        actions.append(action)
        outputs.append(output)
        steps.append(stepper.step(action))
        observations[time + 1] = stepper.observation
        masks.append(stepper.mask)
    return Rollout(
        observations=observations,
        masks=np.array(masks),
        actions=np.array(actions),
        outputs=[np.array(series) for series in zip(*outputs, strict=True)],
        rewards=np.array([step.reward for step in steps]),
        terminated=np.array([step.terminated for step in steps]),
        ended=np.array([step.ended for step in steps]),
        valid=np.array([step.valid for step in steps]),
        final={(time, env): last for time, step in enumerate(steps) for env, last in step.final.items()},
        episodes=[episode for step in steps for episode in step.episodes],
    )
