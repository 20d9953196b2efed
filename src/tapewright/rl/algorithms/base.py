"""What the training loop asks of an algorithm."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Discrete

from tapewright.errors import UsageError
from tapewright.rl.algorithms import attributes
from tapewright.rl.common import Array, State
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.masks import legal_counts
from tapewright.rl.interaction.rollout import Rollout, Waiting, collect
from tapewright.rl.interaction.stepper import Episode, Stepper
from tapewright.rl.learning.experience import Experience, OnPolicySettings
from tapewright.rl.learning.figures import Figures
from tapewright.rl.learning.learner import Learner
from tapewright.rl.learning.objective import Objective
from tapewright.rl.learning.proof import prove
from tapewright.rl.networks import witness
from tapewright.rl.networks.factory import Networks
from tapewright.rl.networks.network import assign, distinct
from tapewright.rl.policy import Policy
from tapewright.rl.settings import S, Settings


class Algorithm(ABC, Generic[S]):
    """A subclass writes `build` and `learn`. docs/own-algorithm.md says what else it may use."""

    settings_type: ClassVar[type[Settings]] = Settings
    needs: ClassVar[Literal["Discrete", "bounded Box", None]] = None
    """The only kind of action space that it works with, if there is just one."""

    def __init__(self, settings: S, networks: Networks, seed: int) -> None:
        self.settings, self.networks, self.actions = settings, networks, networks.actions
        self.rng = np.random.default_rng(seed)
        self.step = 0
        self.is_pretrained = False
        self.largest_reward = 0.0
        """In size, before `reward_factor`."""
        self.reward_factor: float | None = None
        """What rewards are multiplied by to meet `reward_size`, once that is known."""
        self.most_entropy = float(np.log(self.actions.choices).sum())
        """That the discrete choices can have, under the latest rollout's masks."""
        self.figures, self._waiting = Figures(), Waiting()
        self.policy, self.objectives = self.build()

    @abstractmethod
    def build(self) -> tuple[Policy, list[Objective]]:
        """Make the networks. Return the policy, and the objectives in the order of their steps."""

    def act(self, observations: Array, masks: Array) -> tuple[Array, list[Array]]:
        """Exploring actions, and any outputs of the networks that `learn` wants back in its rollout."""
        outputs = self.policy.outputs(observations, masks)
        return self.explore(outputs[0]), outputs

    def explore(self, outputs: Array) -> Array:
        return self.policy.distribution.sample(outputs, self.rng)

    def before_rollout(self) -> None:
        """Updates that are made here may run while the rollout is collected."""

    @abstractmethod
    def learn(self, rollout: Rollout) -> None: ...

    def report(self, name: str, values: Any) -> None:
        """Make the mean of these a column of the metrics. It may be called inside a loss."""
        self.figures.report(name, values)

    def example_batch(self, size: int, rng: np.random.Generator) -> Any:
        """Made-up data for the proof, of the kind that the losses take."""
        observations = self.networks.observations.examples(size)
        masks = np.ones((size, self.actions.options * self.settings.action_mask), bool)
        outputs = np.zeros(self.policy.network(observations).shape, np.float32)
        returns, advantages = rng.standard_normal((2, size), np.float32)
        return Experience(observations, masks, self.actions.random(size, rng), outputs, returns, advantages)

    @cached_property
    def learner(self) -> Learner:
        return Learner(self.objectives, self.networks, self.policy.forward)

    @property
    def progress(self) -> float:
        """From 0 to 1. Schedules are functions of this, so they have no state to save."""
        return min(1.0, self.step / self.settings.steps)

    @property
    def learning_rate(self) -> float:
        return self.settings.learning_rate * (1 - self.progress if self.settings.anneal else 1)

    def per_dimension(self, name: str) -> Array:
        """A setting that holds one number, or one for each dimension of the action."""
        values = getattr(self.settings, name)
        if len(values) not in (1, self.actions.size):
            raise UsageError(f"the setting {name} needs 1 or {self.actions.size} numbers, not {len(values)}")
        return np.array(values, np.float32)

    # The rest is for the loop.

    @classmethod
    def fits(cls, actions: Actions) -> bool:
        kinds = {None: True, "Discrete": isinstance(actions.space, Discrete), "bounded Box": actions.bounded}
        return kinds[cls.needs]

    def prove(self) -> None:
        with self.figures.rehearsal():
            prove(self.objectives, self.networks.made, self.example_batch(16, np.random.default_rng(0)))
        self.networks.check_actors()

    def trace_losses(self) -> None:
        """A mistake that shows only in a graph would otherwise wait for the first update."""
        batch = self.example_batch(16, np.random.default_rng(0))
        for objective in self.objectives if all(each.traceable for each in self.networks.made) else ():
            tf.function(objective.loss, autograph=False).get_concrete_function(batch)

    def advance(self, stepper: Stepper) -> list[Episode]:
        """One rollout and one round of updates. Returns the episodes that ended."""
        settings = self.settings
        with self.learner.beside_acting():
            self.before_rollout()
            if earlier := self._waiting.take():
                self._learn_from(earlier)
            rollout = collect(stepper, self.act, settings.rollout_steps)
        rewards = np.sign(rollout.rewards) if settings.clip_rewards else rollout.rewards
        rollout.rewards = rewards * np.float32(settings.reward_scale)
        self.largest_reward = max(self.largest_reward, float(np.abs(rollout.rewards).max()))
        if rollout.masks.size:
            self.most_entropy = float(np.log(legal_counts(self.actions, rollout.masks)).sum(axis=-1).mean())
        # The first is learned at once: it was collected before the normaliser had seen anything.
        if self.step and isinstance(settings, OnPolicySettings) and settings.learn_while_acting:
            self._waiting.rollout = rollout
        else:
            self._learn_from(rollout)
        self.step += settings.rollout_size
        # Only now, so that the updates saw the observations as the policy did when it acted.
        if settings.normalize_observations:
            self.networks.observe(rollout.observations[1:].reshape(-1, *stepper.observations.shape))
        return rollout.episodes

    def _learn_from(self, rollout: Rollout) -> None:
        if attributes.variables(self):  # which, unlike its networks, have no guard
            self.networks.guard.writing()
        if rollout.valid.any():
            self.learn(rollout)

    def cut_episodes(self) -> None:
        """The environments have been reset, so the next rollout does not continue the last."""

    def state(self) -> State:
        return {
            "updates": self.learner.updates,
            "variables": [
                variable.numpy() for variable in (*self.network_variables(), *self.learner.variables)
            ],
            "moments": self.networks.normalizer.moments.state(),
            "witnesses": [witness.take(each, each, inputs) for each, inputs in self.networks.custom],
            "attributes": attributes.state(self),
        }

    def restore(self, state: State) -> None:
        self.learner.updates = state["updates"]
        assign([*self.network_variables(), *self.learner.variables], state["variables"])
        self.networks.normalizer.moments.restore(state["moments"])
        attributes.restore(self, state["attributes"])
        for (network, _), stored in zip(self.networks.custom, state.get("witnesses", ()), strict=False):
            witness.check(network, network, stored)

    def network_variables(self) -> list[Any]:
        own = distinct(variable for network in self.networks.made for variable in network.variables)
        return [*self.networks.normalizer.variables, *own]
