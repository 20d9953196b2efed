"""Scores the policy in training, on copies of its own or between the episodes of training's."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.common import derive_seed
from tapewright.rl.interaction.environments import scoring
from tapewright.rl.interaction.episodes import play_out, run_episodes
from tapewright.rl.interaction.source import Vector
from tapewright.rl.interaction.stepper import Episode, Stepper
from tapewright.rl.plan import Plan

_MOST_OWN_COPIES = 1024


class Scorer:
    def __init__(self, plan: Plan, agent: Algorithm[Any], training: Stepper) -> None:
        self._plan, self._agent, self._training = plan, agent, training
        self.shares = plan.eval_envs is None and plan.envs.must_share(plan.settings.num_envs)
        """Whether it interrupts training's environments."""
        if plan.settings.workers:
            self._envs  # noqa: B018  (they start now, and not in the middle of the run)

    def play(self, purpose: str) -> list[Episode]:
        """Greedy episodes, which differ with the purpose and the step."""
        agent, settings, seed = self._agent, self._plan.settings, self._plan.record.seed
        if self.shares:
            play_out(self._training, agent.policy.choose, settings.eval_max_steps)
        with scoring(self._envs, derive_seed(seed, purpose, agent.step), self._plan.observations) as stepper:
            episodes = run_episodes(
                stepper, agent.policy.choose, settings.eval_episodes, settings.eval_max_steps
            )
        if self.shares:
            self._training.reset(derive_seed(seed, "environment", agent.step))
            agent.cut_episodes()
        return episodes

    def copies_of_the_task(self) -> Vector | None:
        """Those that it plays, unless they are of another environment than training's."""
        return None if self._plan.eval_envs is not None else self._envs

    @cached_property
    def _envs(self) -> Vector:
        plan, size = self._plan, min(self._plan.settings.eval_episodes, _MOST_OWN_COPIES)
        if plan.settings.num_envs <= plan.settings.workers:  # its copies were never tried in one process
            size = min(size, plan.settings.workers)
        if (other := plan.eval_envs) is None:
            return self._training.env if self.shares else plan.envs.vector(size)
        return other.vector(other.most_at_once(size, plan.settings.num_envs))
