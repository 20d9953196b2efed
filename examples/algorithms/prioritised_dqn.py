"""DQN that replays surprising transitions more often (Schaul et al., "Prioritized Experience Replay", 2016).

tapewright train examples/algorithms/prioritised_dqn.py:PrioritisedDQN CartPole-v1
"""

from dataclasses import dataclass

import numpy as np

from tapewright.rl.algorithms import DQN, DQNSettings, Replay, losses


@dataclass(frozen=True, kw_only=True)
class PrioritisedSettings(DQNSettings):
    priority_exponent: float = 0.6
    """0 draws evenly, and 1 in proportion to the error."""
    correction: float = 0.5
    """How far the weights undo the bias of uneven drawing, from 0 to 1."""


class PrioritisedReplay(Replay):
    def __init__(self, settings, observations, actions):
        super().__init__(settings, observations, actions)
        self.priorities = np.zeros(self.capacity)

    def add(self, rollout):
        slots = super().add(rollout)
        self.priorities[slots] = self.priorities.max() or 1.0  # so that each is soon seen once
        return slots

    def draw(self, shape, rng):
        # One pass serves a whole round of updates, so there is no need for a sum tree.
        totals = self.priorities.cumsum()
        return totals.searchsorted(rng.random(shape) * totals[-1], side="right")

    def read(self, slots, rng):
        weights = self.priorities[slots] ** -self.settings.correction
        weights /= weights.max(axis=-1, keepdims=True)
        return super().read(slots, rng)._replace(weights=weights.astype(np.float32))

    def state(self):
        return super().state() | {"priorities": self.priorities}

    def restore(self, state):
        super().restore(state)
        self.priorities[: len(state["priorities"])] = state["priorities"]


class PrioritisedDQN(DQN):
    settings_type = PrioritisedSettings
    replay_type = PrioritisedReplay

    def update(self, slots):
        super().update(slots)
        batch = self.replay.read(slots.ravel(), self.rng)
        errors = self.target(batch) - losses.chosen(self.q(batch.observations), batch.actions[:, 0])
        self.replay.priorities[slots.ravel()] = (np.abs(errors) + 1e-3) ** self.settings.priority_exponent
