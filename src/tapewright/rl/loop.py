"""The one training loop: collect, learn, and now and then report and save."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from statistics import fmean, pstdev
from typing import Any

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.callbacks import Callback, call_all
from tapewright.rl.common import EnvError, NotFiniteError, State, blaming, derive_seed, log
from tapewright.rl.curriculum import Curriculum
from tapewright.rl.interaction import chance
from tapewright.rl.interaction.episodes import success_rate
from tapewright.rl.interaction.normalizers import reward_statistics
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.keeper import Keeper
from tapewright.rl.plan import Plan
from tapewright.rl.runs.archive import reading
from tapewright.rl.runs.folder import RunFolder
from tapewright.rl.runs.identity import title
from tapewright.rl.runs.metrics import MetricsWriter
from tapewright.rl.runs.table import Row
from tapewright.rl.scorer import Scorer
from tapewright.rl.symptoms import Symptoms

WINDOW = 20
"""The training return is the mean of the episodes since the last row, and of at least this many."""


class Loop:
    """Opens at the folder's last checkpoint, if there is one.

    The clock decides when a checkpoint is written and nothing else. All the rest goes by the step, which is
    why a resumed run equals an uninterrupted one.
    """

    def __init__(
        self,
        plan: Plan,
        agent: Algorithm[Any],
        stepper: Stepper,
        folder: RunFolder,
        callbacks: list[Callback],
    ) -> None:
        self._plan, self._settings, self._callbacks = plan, plan.settings, callbacks
        self._agent, self._stepper, self._folder = agent, stepper, folder
        self._recent: list[tuple[float, int]] = []
        self._successes: list[bool | None] = []
        self._episodes = self._episodes_at_row = 0
        self._solved = False
        self._scorer, self._owes_score = Scorer(plan, agent, stepper), False
        self._earliest_score = 0
        self._began = self._saved = time.monotonic()
        self._saved_step, self._curriculum = 0, Curriculum(stepper, self._scorer)
        self._keeper = Keeper(folder, agent, stepper)
        with reading(folder.checkpoints):
            state = folder.load_checkpoint() or {}
            self._restore(state) if state else self._start()
            self._metrics = MetricsWriter(folder, agent.step, state.get("columns"))
        self._symptoms = Symptoms(agent, folder.metrics())

    def run(self, show: Callable[[int, Row | None], None], signals: Sequence[int]) -> None:
        agent, advice = self._agent, f"carry on with --out {self._folder.path} --resume"
        try:
            if agent.is_pretrained and not agent.step:
                self._checkpoint()
            while not (self._done or signals):
                row = self._iterate()
                show(agent.step, row)
                if time.monotonic() - self._saved >= self._settings.checkpoint_seconds:
                    self._checkpoint()
            self._checkpoint()
            if self._done:
                counts = {"steps": agent.step, "updates": agent.learner.updates, "seconds": self._seconds}
                self._folder.finish(counts | self._score_best())
            else:
                log.warning("stopped at step %d; %s", agent.step, advice)
        except NotFiniteError as error:
            raise NotFiniteError(f"near step {agent.step:,}, {error}; what was saved is unchanged") from None
        except EnvError as error:
            if not agent.step:
                raise
            if agent.step > self._saved_step:
                self._keeper.save()
                self._checkpoint(has_environments=False)
            raise EnvError(f"{error}. The run is saved at step {agent.step:,}: {advice}") from None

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
        with blaming(name) if (name := self._plan.record.custom_algorithm) else nullcontext():
            episodes = self._agent.advance(self._stepper)
        self._episodes += len(episodes)
        self._recent += [(episode.total, episode.length) for episode in episodes]
        self._successes += [episode.success for episode in episodes]
        may_score = self._done or self._agent.step >= self._earliest_score
        self._owes_score |= settings.eval_every > 0 and may_score and self._due(settings.eval_every, before)
        # On training's own copies it waits for an ending, or long episodes would never be learned whole.
        evaluate = self._owes_score and (not self._scorer.shares or bool(episodes) or self._done)
        self._owes_score &= not evaluate
        return self._report(evaluate) if evaluate or self._due(settings.log_every, before) else None

    def _due(self, every: int, before: int) -> bool:
        return self._done or self._agent.step // every > before // every

    def _report(self, evaluate: bool) -> Row:
        agent, kept = self._agent, max(WINDOW, self._episodes - self._episodes_at_row)
        of_the_learner = agent.learner.figures()
        self._recent, self._successes = self._recent[-kept:], self._successes[-kept:]
        self._episodes_at_row = self._episodes
        mean_return, mean_length = np.mean(self._recent, axis=0).tolist() if self._recent else (None, None)
        row: Row = {
            "step": agent.step,
            "seconds": None,
            "episodes": self._episodes,
            "updates": agent.learner.updates,
            "mean_return": mean_return,
            "mean_length": mean_length,
            "eval_return": None,
        }
        if (rate := success_rate(self._successes)) is not None:
            row["success_rate"] = rate
        row |= (self._evaluation() if evaluate else {}) | agent.figures.state() | of_the_learner
        row["seconds"] = self._seconds
        self._judge(row)
        try:
            goes_on = call_all(self._callbacks, agent.step, row, agent.policy, self._curriculum.call)
        except EnvError:
            self._metrics.write(row)
            raise
        except Exception:  # it goes on to the caller as it is, and no training is lost
            self._metrics.write(row)
            self._checkpoint()
            raise
        if not goes_on and not evaluate and self._settings.eval_every:
            row |= self._evaluation()  # the last policy gets its chance to be the best
            self._judge(row)
        self._solved |= not goes_on
        if self._curriculum.has_changed and not self._done:
            self._keeper.choose_afresh()
            self._curriculum.has_changed = False
        self._metrics.write(row)
        self._symptoms.note(row)
        return row

    def _evaluation(self) -> Row:
        episodes = self._scorer.play("selection")
        if share := self._settings.eval_share:
            self._earliest_score = self._agent.step + int(sum(each.length for each in episodes) / share)
        rate = success_rate([episode.success for episode in episodes])
        figures: Row = {"eval_return": fmean(episode.total for episode in episodes)}
        return figures if rate is None else figures | {"eval_success_rate": rate}

    def _judge(self, row: Row) -> None:
        score, goal = (
            row["eval_return" if self._settings.eval_every else "mean_return"],
            self._settings.stop_return,
        )
        self._keeper.save(score)
        self._solved = goal is not None and score is not None and score >= goal

    def _score_best(self) -> State:
        """On new episodes. The score that chose it is the highest of many, and so is partly luck."""
        self._keeper.restore_best()
        episodes = self._scorer.play("report")
        returns = [episode.total for episode in episodes]
        return {
            "best_return": fmean(returns),
            "best_return_std": pstdev(returns),
            "episodes_scored": len(returns),
            "episodes_cut": sum(episode.length == self._settings.eval_max_steps for episode in episodes),
        }

    def _checkpoint(self, *, has_environments: bool = True) -> None:
        if not self._done:  # the last row has just saved them
            self._keeper.save()
        state = {
            "agent": self._agent.state(),
            "environments": self._stepper.state() if has_environments else None,
            "recent": self._recent,
            "successes": self._successes,
            "episodes": (self._episodes, self._episodes_at_row),
            "solved": self._solved,
            "seconds": self._seconds,
            "owes_score": self._owes_score,
            "earliest_score": self._earliest_score,
            "columns": self._metrics.names,
            "reward_statistics": reward_statistics(self._stepper.env),
        }
        self._folder.save_checkpoint(self._agent.step, state)
        self._saved, self._saved_step = time.monotonic(), self._agent.step

    def _start(self) -> None:
        """From step 0. An empty checkpoint marks the start, so a run with none at all has lost them."""
        folder, record = self._folder, self._plan.record
        if record.reopened_at or (record.init_from and not self._agent.is_pretrained):
            advice = "choose another --out" if folder.has_checkpoints else "give --init-from again"
            raise UsageError(f"{folder.path} has no whole checkpoint to carry on from: {advice}")
        saved = [file for file in (folder.policy_file("best"), folder.policy_file("latest")) if file.exists()]
        if (saved or folder.metrics()) and not folder.has_checkpoints and record.format > 1:
            raise UsageError(
                f"{folder.path} has trained, but its checkpoints are gone, so it cannot carry on: "
                "put them back, or choose another --out"
            )
        for file in saved:
            folder.keep_aside(file)
        if saved:
            log.warning("there is no checkpoint, so the run starts again; its files are kept in superseded/")
        self._keeper.choose_afresh()
        if not self._agent.is_pretrained:
            folder.save_checkpoint(0, {})

    def _restore(self, state: State) -> None:
        self._agent.restore(state["agent"])
        self._recent, self._successes, self._saved_step = (
            state["recent"],
            state["successes"],
            self._agent.step,
        )
        self._solved = state["solved"] and self._agent.step > self._plan.record.reopened_at
        self._episodes, self._episodes_at_row = state["episodes"]
        self._owes_score = state["owes_score"]
        self._earliest_score = state.get("earliest_score", 0)
        self._began -= state["seconds"]
        log.info("resuming from step %d", self._agent.step)
        wrappers = reward_statistics(self._stepper.env)
        for statistics, saved in zip(wrappers, state["reward_statistics"], strict=False):
            statistics.update({name: saved[name] for name in statistics})
        if state["environments"] is not None:
            self._stepper.restore(state["environments"])
            return
        seed = derive_seed(self._plan.record.seed, "environment", self._agent.step)
        chance.seed(chance.around(self._stepper.env), seed)  # or it would draw what it drew at the start
        self._stepper.reset(seed)
        self._agent.cut_episodes()
        log.warning("the state of %s could not be saved, so its episodes restart", title(self._plan.record))
