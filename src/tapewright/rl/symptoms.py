"""Says in a sentence when the figures show a known way of failing, and what to try.

A solved task has low entropy, returns too even to explain, and often an actor at its bounds. So those count
only in a run that is getting nowhere.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from itertools import pairwise
from statistics import fmean, median
from typing import Any

from tapewright.rl.algorithms import Algorithm
from tapewright.rl.common import log
from tapewright.rl.runs.table import Row

ROWS = 10
"""A figure has to be wrong in most of so many, since each is of one batch."""
COLLAPSED_SHARE, COLLAPSED_STD = 0.02, 0.02
"""Of the most entropy that the choices can have, and of a continuous action's half range."""


class Symptoms:
    def __init__(self, agent: Algorithm[Any], earlier: Iterable[Row]) -> None:
        self._agent, self._settings = agent, agent.settings
        self._rows: deque[Row] = deque(maxlen=ROWS)
        self._first_return: float | None = None
        self._told: set[str] = set()
        for row in earlier:
            self._add(row)

    def note(self, row: Row) -> None:
        self._add(row)
        checks = [self._runaway_values]
        if self._is_getting_nowhere():
            checks += [self._collapsed_entropy, self._useless_values, self._saturated_actor]
        for check in checks:
            if check.__name__ not in self._told and (sentence := check()):
                self._told.add(check.__name__)
                log.warning("by step %s, %s", f"{self._agent.step:,}", sentence)

    def _add(self, row: Row) -> None:
        if self._first_return is None:
            self._first_return = row.get("mean_return")
        if row.get("updates"):
            self._rows.append(row)

    def _runaway_values(self) -> str | None:
        values, most = self._series("mean_q"), self._most_value()
        if not values or min(map(abs, values)) <= 3 * most:
            return None
        return (
            f"the Q-values have run away: they average {values[-1]:.3g}, where the rewards so far add up to "
            f"{most:.3g} at most; try {self._remedy('target_network', 'double', 'layer_norm')}"
        )

    def _collapsed_entropy(self) -> str | None:
        entropy, weight = self._series("entropy"), vars(self._settings).get("entropy_weight")
        if not entropy or weight is None or median(entropy) >= self._least_entropy():
            return None
        return (
            f"the entropy has collapsed to {median(entropy):.2g} and the return has not risen, so the "
            f"policy no longer explores; try entropy_weight={max(0.01, 5 * weight):.2g}, or {self._remedy()}"
        )

    def _useless_values(self) -> str | None:
        if not (explained := self._series("explained_variance")) or sorted(explained)[-3] >= 0.05:
            return None
        nearer = f"gamma={max(1 - 5 * (1 - self._settings.gamma), 0.5):.3g}"
        remedy = self._remedy("normalize_observations", "normalize_rewards", otherwise=nearer)
        return (
            f"the value network explains nothing (explained variance {median(explained):.2g}) and the return "
            f"has not risen; try {remedy}, and check that the observation shows what earns a reward"
        )

    def _saturated_actor(self) -> str | None:
        if not (shares := self._series("saturation")) or min(shares) <= 0.9:
            return None
        is_free = vars(self._settings).get("saturation_weight") == 0
        remedy = "saturation_weight=1" if is_free else self._remedy("normalize_observations", "layer_norm")
        return (
            f"the actor is saturated: {shares[-1]:.0%} of its actions are at a bound, and the return has not "
            f"risen; try {remedy}"
        )

    def _remedy(self, *switches: str, otherwise: str = "") -> str:
        """The first of these settings that is off, or by default smaller steps."""
        off = [f"{name}=true" for name in switches if vars(self._settings).get(name) is False]
        return off[0] if off else otherwise or f"learning_rate={self._settings.learning_rate / 3:.1g}"

    def _series(self, name: str) -> list[float]:
        """Empty unless all of the latest rows have it."""
        values = [value for row in self._rows if (value := row.get(name)) is not None]
        return values if len(values) == ROWS else []

    def _is_getting_nowhere(self) -> bool:
        returns, successes = self._series("mean_return"), self._series("success_rate")
        if not returns or self._first_return is None or (successes and fmean(successes) >= 0.5):
            return False
        margin = 2 * median(abs(a - b) for a, b in pairwise(returns)) + 0.05 * abs(self._first_return)
        if self._agent.is_pretrained:  # it may have been good from the start
            return fmean(returns) < self._first_return - margin
        return fmean(returns[ROWS // 2 :]) <= self._first_return + margin

    def _most_value(self) -> float:
        """What the largest reward would be worth at every step. SAC is also paid for its entropy."""
        agent, settings = self._agent, self._settings
        if settings.gamma == 1 or not agent.largest_reward or vars(settings).get("normalize_rewards"):
            return math.inf
        reward = agent.largest_reward * (agent.reward_factor or 1)
        bonus = max(self._series("temperature"), default=0) * agent.actions.size
        return max(float((reward + bonus) / (1 - settings.gamma)), 1.0)

    def _least_entropy(self) -> float:
        actions = self._agent.actions
        of_numbers = actions.continuous * math.log(COLLAPSED_STD * math.sqrt(2 * math.pi * math.e))
        return COLLAPSED_SHARE * self._agent.most_entropy + of_numbers
