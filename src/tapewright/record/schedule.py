"""Decide which gradient calls are worth a search. The check is cheap, and is made on every call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from tapewright.record.events import GradientEvent
from tapewright.record.positions import Stack

ZERO_RUNS = 3
"""Runs in a row with only zeros, for a gradient that has never been anything else."""
ZERO_RUNS_AFTER_FLOWING = 25
"""A clipped or hinged loss can rest for a while, so one that has flowed gets longer."""
_MAX_SHAPES = 10_000


@dataclass
class _Streak:
    zeros: int = 0
    has_flowed: bool = False
    last: GradientEvent | None = None


class Schedule:
    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()
        self._streaks: dict[Stack, _Streak] = {}

    def is_due(self, shape: Hashable) -> bool:
        """True the 1st, 2nd, 4th, 8th... time: a stale value may take a few steps to show."""
        if len(self._counts) > _MAX_SHAPES:
            self._counts.clear()
        count = self._counts[shape] = self._counts[shape] + 1
        return count & (count - 1) == 0

    def is_call_due(self, call: GradientEvent) -> bool:
        """Any call that ran other lines than before, or lost other gradients, counts afresh."""
        lines = frozenset(node.stack for node in call.recording.nodes) if call.recording else None
        lost = tuple(source.missing for source in call.sources)
        return self.is_due(hash((call.stack, call.target.stack, lines, lost)))

    def has_vanished(self, call: GradientEvent) -> bool:
        if call.all_zero is None:
            return False
        streak = self._streaks.setdefault(call.stack, _Streak())
        if not call.all_zero:
            streak.zeros, streak.has_flowed, streak.last = 0, True, None
            return False
        streak.zeros, streak.last = streak.zeros + 1, call
        return streak.zeros == (ZERO_RUNS_AFTER_FLOWING if streak.has_flowed else ZERO_RUNS)

    def ended_on_zeros(self) -> list[GradientEvent]:
        """The calls that were still giving only zeros when the program ended."""
        streaks = [
            streak for streak in self._streaks.values() if streak.has_flowed and streak.zeros >= ZERO_RUNS
        ]
        return [streak.last for streak in streaks if streak.last]
