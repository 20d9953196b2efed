"""The one training loop: collect, learn, and now and then report and save."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import fmean, pstdev
from typing import Any

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.common import NotFiniteError, State, derive_seed, log
from tapewright.rl.interaction import chance
from tapewright.rl.interaction.normalizers import reward_statistics
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.plan import Plan
from tapewright.rl.runs.archive import reading
from tapewright.rl.runs.folder import RunFolder
from tapewright.rl.runs.metrics import MetricsWriter
from tapewright.rl.runs.table import Row
from tapewright.rl.scorer import Scorer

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
        self._scorer, self._owes_score = Scorer(plan, agent, stepper), False
        # The saved best may be newer than the checkpoint. It stays until a policy scores as much.
        self._best = -math.inf
        with suppress(UsageError):
            self._best = folder.policy("best")["score"]
        with reading(folder.checkpoints):
            state = folder.load_checkpoint() or {}
            self._restore(state) if state else self._start()
            self._metrics = MetricsWriter(folder, agent.step, state.get("columns"))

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
            counts = {"steps": agent.step, "updates": agent.learner.updates, "seconds": self._seconds}
            self._folder.finish(counts | self._score_best())
        else:
            log.warning("stopped at step %d; carry on with --out %s --resume", agent.step, self._folder.path)

    def close(self) -> None:
        self._agent.learner.close()
        self._metrics.close()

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
        self._owes_score |= settings.eval_every > 0 and self._due(settings.eval_every, before)
        # On training's own copies it waits for an ending, or long episodes would never be learned whole.
        evaluate = self._owes_score and (not self._scorer.shares or bool(episodes) or self._done)
        self._owes_score &= not evaluate
        return self._report(evaluate) if evaluate or self._due(settings.log_every, before) else None

    def _due(self, every: int, before: int) -> bool:
        return self._done or self._agent.step // every > before // every

    def _report(self, evaluate: bool) -> Row:
        self._agent.learner.wait()
        self._recent = self._recent[-max(WINDOW, self._episodes - self._episodes_at_row) :]
        self._episodes_at_row = self._episodes
        mean_return, mean_length = np.mean(self._recent, axis=0).tolist() if self._recent else (None, None)
        eval_return = fmean(e.total for e in self._scorer.play("selection")) if evaluate else None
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

    def _score_best(self) -> State:
        """On new episodes. The score that chose it is the highest of many, and so is partly luck."""
        try:
            best = self._folder.policy("best")
        except UsageError as error:
            log.warning("%s; the latest policy takes its place", error)
            self._best = -math.inf
            self._save_policies()
            best = self._folder.policy("best")
        with reading(self._folder.policy_file("best")):
            self._agent.policy.restore(best)
        episodes = self._scorer.play("report")
        returns = [episode.total for episode in episodes]
        return {
            "best_return": fmean(returns),
            "best_return_std": pstdev(returns),
            "episodes_scored": len(returns),
            "episodes_cut": sum(episode.length == self._settings.eval_max_steps for episode in episodes),
        }

    def _save_policies(self, score: float | None = None) -> None:
        """Until there is a score, the latest policy is also the best."""
        saved = self._agent.policy.saved(self._stepper.observation)
        if not all(np.isfinite(weight).all() for weight in saved["weights"]):
            raise NotFiniteError("the policy's weights hold NaN or an infinity")
        score = -math.inf if score is None else score
        policy = {"step": self._agent.step, "score": np.float64(score), **saved}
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
            "owes_score": self._owes_score,
            "columns": self._metrics.names,
            "reward_statistics": reward_statistics(self._stepper.env),
        }
        self._folder.save_checkpoint(self._agent.step, state)
        self._saved = time.monotonic()

    def _start(self) -> None:
        """From step 0. An empty checkpoint marks the start, so a run with none at all has lost them."""
        folder = self._folder
        saved = [file for file in (folder.policy_file("best"), folder.policy_file("latest")) if file.exists()]
        if (saved or folder.metrics()) and not folder.has_checkpoints and self._plan.record.format > 1:
            raise UsageError(
                f"{folder.path} has trained, but its checkpoints are gone, so it cannot carry on: "
                "put them back, or choose another --out"
            )
        for file in saved:
            folder.keep_aside(file)
        if saved:
            log.warning("there is no checkpoint, so the run starts again; its files are kept in superseded/")
        self._best = -math.inf
        folder.save_checkpoint(0, {})

    def _restore(self, state: State) -> None:
        self._agent.restore(state["agent"])
        self._recent, self._solved = state["recent"], state["solved"]
        self._episodes, self._episodes_at_row = state["episodes"]
        self._owes_score = state.get("owes_score", False)
        self._began -= state["seconds"]
        log.info("resuming from step %d", self._agent.step)
        wrappers = reward_statistics(self._stepper.env)
        for statistics, saved in zip(wrappers, state.get("reward_statistics", ()), strict=False):
            statistics.update({name: saved[name] for name in statistics})
        if state["environments"] is not None:
            self._stepper.restore(state["environments"])
            return
        seed = derive_seed(self._plan.record.seed, "environment", self._agent.step)
        chance.seed(chance.around(self._stepper.env), seed)  # or it would draw what it drew at the start
        self._stepper.reset(seed)
        self._agent.cut_episodes()
        log.warning("the state of %s cannot be saved, so its episodes restart", self._plan.record.env)
