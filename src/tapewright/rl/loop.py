"""The one training loop: collect, learn, and now and then report and save."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import fmean
from typing import Any

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.common import NotFiniteError, derive_seed, log
from tapewright.rl.interaction.episodes import run_episodes
from tapewright.rl.interaction.source import Vector
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.plan import Plan
from tapewright.rl.runs.folder import Row, RunFolder
from tapewright.rl.runs.metrics import MetricsWriter

WINDOW = 20
"""The training return is the mean of the episodes since the last row, and of at least this many."""


class Loop:
    """Opens at the folder's last checkpoint, if there is one.

    The clock decides when a checkpoint is written and nothing else. All the rest goes by the step, which is
    why a resumed run equals an uninterrupted one.
    """

    def __init__(self, plan: Plan, agent: Algorithm[Any], stepper: Stepper, folder: RunFolder) -> None:
        self._plan, self._settings = plan, plan.settings
        self._agent, self._stepper, self._folder = agent, stepper, folder
        self._recent: list[tuple[float, int]] = []
        self._episodes = self._episodes_at_row = 0
        self._solved = False
        self._began = self._saved = time.monotonic()
        self._eval_envs: Vector | None = None
        # The saved best may be newer than the checkpoint. It stays until a policy scores as much.
        self._best = -math.inf
        with suppress(UsageError):
            self._best = float(folder.policy("best")["score"])
        self._restore()
        self._metrics = MetricsWriter(folder, agent.step)

    def run(self, show: Callable[[int, Row | None], None], signals: Sequence[int]) -> None:
        agent = self._agent
        try:
            while not (self._done or signals):
                row = self._iterate()
                show(agent.step, row)
                if time.monotonic() - self._saved >= self._settings.checkpoint_seconds:
                    self._checkpoint()
            self._checkpoint()
        except NotFiniteError as error:
            raise NotFiniteError(f"near step {agent.step:,}, {error}; what was saved is unchanged") from None
        if self._done:
            best = self._best if math.isfinite(self._best) else None
            counts = {"steps": agent.step, "updates": agent.learner.updates}
            self._folder.finish(counts | {"seconds": self._seconds, "best_return": best})
        else:
            log.warning("stopped at step %d; carry on with --out %s --resume", agent.step, self._folder.path)

    def close(self) -> None:
        self._agent.learner.close()
        self._metrics.close()
        if self._eval_envs is not None:
            self._eval_envs.close()

    @property
    def _done(self) -> bool:
        return self._solved or self._agent.step >= self._settings.steps

    @property
    def _seconds(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def _iterate(self) -> Row | None:
        settings, before = self._settings, self._agent.step
        episodes = self._agent.advance(self._stepper)
        self._episodes += len(episodes)
        self._recent += [(episode.total, episode.length) for episode in episodes]
        evaluate = settings.eval_every > 0 and self._due(settings.eval_every, before)
        return self._report(evaluate) if evaluate or self._due(settings.log_every, before) else None

    def _due(self, every: int, before: int) -> bool:
        return self._done or self._agent.step // every > before // every

    def _report(self, evaluate: bool) -> Row:
        self._agent.learner.wait()
        self._recent = self._recent[-max(WINDOW, self._episodes - self._episodes_at_row) :]
        self._episodes_at_row = self._episodes
        mean_return, mean_length = np.mean(self._recent, axis=0).tolist() if self._recent else (None, None)
        eval_return = self._evaluate() if evaluate else None
        score = eval_return if self._settings.eval_every else mean_return
        self._save_policies(score)
        goal = self._settings.stop_return
        self._solved = goal is not None and score is not None and score >= goal
        row: Row = {
            "step": self._agent.step,
            "seconds": self._seconds,
            "episodes": self._episodes,
            "updates": self._agent.learner.updates,
            "mean_return": mean_return,
            "mean_length": mean_length,
            "eval_return": eval_return,
            **self._agent.learner.figures(),
        }
        self._metrics.write(row)
        return row

    def _evaluate(self) -> float:
        settings = self._settings
        if self._eval_envs is None:
            self._eval_envs = self._plan.source.vector(
                settings.eval_episodes, settings.env, settings.batched_env
            )
        stepper = Stepper(self._eval_envs, derive_seed(self._plan.record.seed, "selection", self._agent.step))
        episodes = run_episodes(
            stepper, self._agent.policy.choose, settings.eval_episodes, settings.eval_max_steps
        )
        return fmean(episode.total for episode in episodes)

    def _save_policies(self, score: float | None = None) -> None:
        """Until there is a score, the latest policy is also the best."""
        weights = [variable.numpy() for variable in self._agent.policy.variables]
        if not all(np.isfinite(weight).all() for weight in weights):
            raise NotFiniteError("the policy's weights hold NaN or an infinity")
        score = -math.inf if score is None else score
        policy = {"step": self._agent.step, "score": np.float64(score), "weights": weights}
        self._folder.save_policy("latest", policy)
        if score >= self._best:
            self._folder.save_policy("best", policy)
            self._best = score

    def _checkpoint(self) -> None:
        self._agent.learner.wait()
        if not self._done:  # the last row has just saved them
            self._save_policies()
        state = {
            "agent": self._agent.state(),
            "environments": self._stepper.state(),
            "recent": self._recent,
            "episodes": (self._episodes, self._episodes_at_row),
            "solved": self._solved,
            "seconds": self._seconds,
        }
        self._folder.save_checkpoint(self._agent.step, state)
        self._saved = time.monotonic()

    def _restore(self) -> None:
        if (state := self._folder.load_checkpoint()) is None:
            return
        exact = state["environments"] is not None
        self._agent.restore(state["agent"], same_episodes=exact)
        self._recent, self._solved = state["recent"], state["solved"]
        self._episodes, self._episodes_at_row = state["episodes"]
        self._began -= state["seconds"]
        log.info("resuming from step %d", self._agent.step)
        if exact:
            self._stepper.restore(state["environments"])
        else:
            self._stepper.reset(derive_seed(self._plan.record.seed, "environment", self._agent.step))
            log.warning("the state of %s cannot be saved, so its episodes restart", self._plan.record.env)
