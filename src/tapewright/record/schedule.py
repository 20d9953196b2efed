"""Decide which gradient calls are worth a search. The check is cheap, and is made on every call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from operator import attrgetter

from tapewright.analysis.zeros import may_be_flat
from tapewright.record.events import GradientEvent
from tapewright.record.positions import Stack
from tapewright.record.values import Call, Value

ZERO_RUNS = 3
"""Runs in a row with only zeros, for a gradient that has never been anything else."""
ZERO_RUNS_AFTER_FLOWING = 25
"""A clipped or hinged loss can rest for a while, so one that has flowed gets longer."""
QUIET_RUNS = 8
"""Runs in a row on which a source gets next to nothing while another gets a gradient."""
_TINY, _SMALL = 1e-6, 1e-3
_MAX_SHAPES = 10_000
_stack_of, _is_missing, _norm_of = attrgetter("stack"), attrgetter("missing"), attrgetter("norm")


@dataclass
class _Streak:
    zeros: int = 0
    has_flowed: bool = False
    last: GradientEvent | None = None
    steps: int = 0
    quiet: dict[Value, tuple[int, int]] = field(default_factory=dict)
    """For each source that is: since which step, and for how many runs that were looked at."""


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
        if call.is_due is not None:
            return call.is_due
        lines = frozenset(map(_stack_of, call.recording.nodes)) if call.recording else None
        lost = tuple(map(_is_missing, call.sources))
        is_due = self.is_due(shape := hash((call.stack, call.target.stack, lines, lost)))
        count = self._counts[shape]
        _expect(call, (1 << count.bit_length()) - count)
        return is_due

    def count(self, call: GradientEvent) -> int:
        """Which step this is."""
        streak = self._streak(call)
        streak.steps = call.step or streak.steps + 1
        return streak.steps

    def has_gone_quiet(self, call: GradientEvent) -> bool:
        if call.all_zero is not False:
            return False
        streak, quiet = self._streak(call), _quiet_sources(call)
        if not quiet and not streak.quiet:
            return False
        earlier = [streak.quiet.get(source, (streak.steps, 0)) for source in quiet]
        streak.quiet = {s: (since, runs + 1) for s, (since, runs) in zip(quiet, earlier, strict=True)}
        for _, runs in streak.quiet.values():
            if runs < QUIET_RUNS:
                _expect(call, QUIET_RUNS - runs)
        is_new = any(runs == QUIET_RUNS for _, runs in streak.quiet.values())
        return is_new and self.is_due((call.stack, "quiet", len(quiet)))

    def quiet_since(self, call: GradientEvent) -> dict[Value, int]:
        quiet = self._streak(call).quiet.items()
        return {source: since for source, (since, runs) in quiet if runs >= QUIET_RUNS}

    def _streak(self, call: GradientEvent) -> _Streak:
        return self._streaks.get(call.stack) or self._streaks.setdefault(call.stack, _Streak())

    def has_vanished(self, call: GradientEvent) -> bool:
        if call.all_zero is None:
            return False
        streak = self._streak(call)
        if not call.all_zero:
            streak.zeros, streak.has_flowed, streak.last = 0, True, None
            return False
        if streak.has_flowed and _has_converged(call):
            streak.zeros, streak.last = 0, None
            return False
        streak.zeros, streak.last = streak.zeros + 1, call
        return streak.zeros == (ZERO_RUNS_AFTER_FLOWING if streak.has_flowed else ZERO_RUNS)

    def ended_on_zeros(self) -> list[GradientEvent]:
        """The calls that were still giving only zeros when the program ended."""
        streaks = [
            streak for streak in self._streaks.values() if streak.has_flowed and streak.zeros >= ZERO_RUNS
        ]
        return [streak.last for streak in streaks if streak.last]


def is_odd(call: GradientEvent) -> bool:
    """Whether the next run is worth a look too."""
    return bool(call.all_zero or _quiet_sources(call))


def _expect(call: GradientEvent, runs: int) -> None:
    call.due_in = min(call.due_in or runs, runs)


def _has_converged(call: GradientEvent) -> bool:
    """At a minimum the gradient is zero too, though no flat operation stops it."""
    kinds = {call.framework.kinds.get(op) for op, _, _ in call.zeroed}
    is_all_seen = call.saw_backward_pass and not any(
        isinstance(node, Call) for node in (call.recording.nodes if call.recording else ())
    )
    return is_all_seen and not any(map(may_be_flat, kinds))


def _quiet_sources(call: GradientEvent) -> list[Value]:
    """The largest gradient shrinks too, as the last bias learns the mean, so a share of it is not enough."""
    norms = [*map(_norm_of, call.sources)]
    if norms and None not in norms and min(norms) >= max(_TINY * max(norms), _TINY):  # as on most runs
        return []
    largest = max((norm or 0 for norm in norms), default=0)
    least = max(_TINY * largest, min(_TINY, _SMALL * largest))
    return [source.node for source in call.sources if source.norm is not None and source.norm < least]
