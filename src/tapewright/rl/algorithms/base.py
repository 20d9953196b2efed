"""What the training loop asks of an algorithm."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal

import numpy as np
from gymnasium.spaces import Discrete

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State
from tapewright.rl.interaction.rollout import Rollout, collect
from tapewright.rl.interaction.spaces import Actions
from tapewright.rl.interaction.stepper import Episode, Stepper
from tapewright.rl.learning.learner import Learner
from tapewright.rl.learning.objective import Objective
from tapewright.rl.learning.proof import prove
from tapewright.rl.networks import witness
from tapewright.rl.networks.factory import Networks
from tapewright.rl.networks.network import assign, distinct
from tapewright.rl.policy import Policy
from tapewright.rl.settings import S, Settings


class Algorithm(ABC, Generic[S]):
    settings_type: ClassVar[type[Settings]]
    needs: ClassVar[Literal["Discrete", "bounded Box", None]] = None
    """The only kind of action space that it works with, if there is just one."""

    def __init__(self, settings: S, networks: Networks, seed: int) -> None:
        self.settings, self.networks, self.actions = settings, networks, networks.actions
        self.rng = np.random.default_rng(seed)
        self.step = 0
        self.policy, self.objectives = self.build()

    @classmethod
    def fits(cls, actions: Actions) -> bool:
        kinds = {None: True, "Discrete": isinstance(actions.space, Discrete), "bounded Box": actions.bounded}
        return kinds[cls.needs]

    @abstractmethod
    def build(self) -> tuple[Policy, list[Objective]]:
        """Make the networks. Return the policy, and the objectives in the order of their steps."""

    @abstractmethod
    def act(self, observations: Array) -> tuple[Array, list[Array]]:
        """Exploring actions, and any outputs of the networks that `learn` wants back in its rollout."""

    @abstractmethod
    def learn(self, rollout: Rollout) -> None: ...

    @abstractmethod
    def example_batch(self, size: int, rng: np.random.Generator) -> Any:
        """Made-up data, of the kind that the losses take."""

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.objectives, self.networks.made, self.settings, self.networks.observations.images)

    @property
    def progress(self) -> float:
        """From 0 to 1. Schedules are functions of this, so they have no state to save."""
        return min(1.0, self.step / self.settings.steps)

    @property
    def learning_rate(self) -> float:
        return self.settings.learning_rate * (1 - self.progress if self.settings.anneal else 1)

    def prove(self) -> None:
        prove(self.objectives, self.networks.made, self.example_batch(16, np.random.default_rng(0)))
        self.networks.check_actors()

    def advance(self, stepper: Stepper) -> list[Episode]:
        """One rollout and one round of updates. Returns the episodes that ended.

        The updates may still be running afterwards: call `learner.wait` before touching any variable.
        """
        rollout = collect(stepper, self.act, self.settings.rollout_steps)
        rewards = np.sign(rollout.rewards) if self.settings.clip_rewards else rollout.rewards
        rollout.rewards = rewards * np.float32(self.settings.reward_scale)
        self.learn(rollout)
        self.step += self.settings.rollout_size
        # Only now, so that the updates saw the observations as the policy did when it acted.
        if self.settings.normalize_observations:
            self.learner.wait()
            self.networks.normalizer.observe(
                rollout.observations[1:].reshape(-1, *stepper.observations.shape)
            )
        self.policy.forward.refresh()
        return rollout.episodes

    def cut_episodes(self) -> None:
        """The environments have been reset, so the next rollout does not continue the last."""

    def state(self) -> State:
        return {
            "step": self.step,
            "updates": self.learner.updates,
            "rng": self.rng,
            "variables": [variable.numpy() for variable in self._variables()],
            "moments": self.networks.normalizer.moments.state(),
            "witnesses": [witness.take(each, each, inputs) for each, inputs in self.networks.custom],
        }

    def restore(self, state: State) -> None:
        self.step, self.learner.updates, self.rng = state["step"], state["updates"], state["rng"]
        assign(self._variables(), state["variables"])
        self.networks.normalizer.moments.restore(state["moments"])
        for (network, _), stored in zip(self.networks.custom, state.get("witnesses", ()), strict=False):
            witness.check(network, network, stored)
        self.policy.forward.refresh()

    def per_dimension(self, name: str) -> Array:
        """A setting that holds one number, or one for each dimension of the action."""
        values = getattr(self.settings, name)
        if len(values) not in (1, self.actions.size):
            raise UsageError(f"the setting {name} needs 1 or {self.actions.size} numbers, not {len(values)}")
        return np.array(values, np.float32)

    def _variables(self) -> list[Any]:
        own = distinct(variable for network in self.networks.made for variable in network.variables)
        return [*self.networks.normalizer.variables, *own, *self.learner.variables]
