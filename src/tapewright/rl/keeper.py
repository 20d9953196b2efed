"""Keeps a run's latest policy, and its best so far."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.algorithms.base import Algorithm
from tapewright.rl.common import NotFiniteError, log
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.runs.archive import reading
from tapewright.rl.runs.folder import RunFolder


class Keeper:
    def __init__(self, folder: RunFolder, agent: Algorithm[Any], stepper: Stepper) -> None:
        self._folder, self._agent, self._stepper = folder, agent, stepper
        # The saved best may be newer than the checkpoint. It stays until a policy scores as much.
        self._best = -math.inf
        with suppress(UsageError):
            self._best = folder.policy("best")["score"]

    def save(self, score: float | None = None) -> None:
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

    def choose_afresh(self) -> None:
        self._best = -math.inf

    def restore_best(self) -> None:
        try:
            best = self._folder.policy("best")
        except UsageError as error:
            log.warning("%s; the latest policy takes its place", error)
            self.choose_afresh()
            self.save()
            best = self._folder.policy("best")
        with reading(self._folder.policy_file("best")):
            self._agent.policy.restore(best)
