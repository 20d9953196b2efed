"""Watch optimizers: whether their updates change anything, and whether they last."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tapewright.graph.facts.lifetimes import FutileUpdate, RemadeOptimizer, SpentSchedule
from tapewright.record.events import UpdateEvent
from tapewright.record.lives import Career, Life, Lives, assignment_since, is_from_itself, next_look, version
from tapewright.record.positions import Stack
from tapewright.record.values import Variable, now
from tapewright.record.witnesses import View

_STEPS_TO_JUDGE = 8
_NEXT_TO_NOTHING = 1e-6
_MOST_SERIES = 256
_SHORT_LIFE = 16
"""In so few steps an optimizer's averages have hardly formed."""


@dataclass(eq=False)
class _Series:
    """The updates that one line makes to one list of variables."""

    stack: Stack
    lives: dict[Variable, Life]
    still: dict[Variable, int | None]
    """Those that have not been seen to change, with their digests."""
    began: int = field(default_factory=now)
    steps: int = 0
    due: int = 2
    seen: int = 0
    """The number of updates after which they were last compared."""
    rate: float | None = None
    is_rounded: bool = False
    is_spent: bool = False

    def look(self, steps: int) -> None:
        digests = {variable: self.lives[variable].digest() for variable in self.still}
        if None in digests.values():
            return
        self.seen, career = steps, self.optimizer
        self.rate = career.rate() if career else None
        still = {variable: digest for variable, digest in digests.items() if digest == self.still[variable]}
        # Among others that move, one that rests is merely without a gradient, unless its type is too coarse.
        coarse = {
            v: d for v, d in still.items() if 0 < 2 * (self.rate or 0) < (self.lives[v].finest_step() or 0)
        }
        self.still, self.is_rounded = still if len(still) == len(self.lives) else coarse, bool(coarse)

    @property
    def optimizer(self) -> Career | None:
        return next((life.optimizer for life in self.lives.values()), None)


@dataclass(eq=False)
class _Succession:
    """Optimizers that one line made in a row, each taking over the weights where the last left them."""

    last: Career
    versions: dict[Variable, int | None]
    times: int = 1
    longest: int = 0
    has_one_rate: bool = True
    is_brief: bool = True
    """Each made one step, or one pass over the data."""

    @property
    def is_habit(self) -> bool:
        """Stages of training are few, and differ in their rates."""
        if self.is_brief:
            return self.times >= (3 if self.has_one_rate else 5)
        return self.has_one_rate and self.longest <= _SHORT_LIFE and self.times >= 4


class Updates:
    def __init__(self, lives: Lives) -> None:
        self._lives = lives
        self._series: dict[tuple[object, ...], _Series] = {}
        self._successions: dict[tuple[Stack, Variable], _Succession] = {}

    def note(self, update: UpdateEvent, runs: int | None = None) -> None:
        """Before the optimizer acts. For a compiled step it is only told of some of the runs."""
        key = (update.stack, *[each.node for each in update.variables])
        series = self._series.get(key) or self._begin(key, update)
        series.steps = max(series.steps + 1, runs or 0)
        if career := series.optimizer:
            career.steps = max(career.steps + 1, runs or 0)
        if series.still and series.steps >= series.due:
            series.due = next_look(series.steps)
            series.look(series.steps - 1)

    def _begin(self, key: tuple[object, ...], update: UpdateEvent) -> _Series:
        given = [v.node for v, gradient in zip(update.variables, update.gradients, strict=True) if gradient]
        lives = {v: self._lives[v] for v in given if isinstance(v, Variable) and v in self._lives}
        for life in lives.values():
            life.updated_at.add(update.stack)
        _make_room(self._series)
        self._series[key] = _Series(update.stack, lives, {v: life.digest() for v, life in lives.items()})
        return self._series[key]

    def employ(self, career: Career, variables: list[Variable]) -> None:
        """An optimizer is about to make its first update."""
        career.is_used = True
        for variable in variables:
            if life := self._lives.get(variable):
                life.optimizer = career
        if not variables or not career.has_state:
            return
        key, versions = (career.made, variables[0]), {variable: version(variable) for variable in variables}
        row = self._successions.get(key)
        if row is None or row.versions != versions:  # other weights, or reset ones, rightly start afresh
            _make_room(self._successions)
            self._successions[key] = _Succession(career, versions)
        else:
            row.has_one_rate &= row.last.first_rate == career.first_rate
            row.is_brief &= row.last.steps <= 1 or row.last.epochs == 1
            row.last, row.times, row.longest = career, row.times + 1, max(row.longest, row.last.steps)

    def finish(self) -> set[Variable]:
        """Returns the variables of which there is something to say."""
        for series in self._series.values():
            # Weights that are restored before each update are not restored after the last.
            if series.still and not any(assignment_since(each, series.began) for each in series.still):
                series.look(series.steps)
            series.is_spent = not series.still and _is_spent(series.optimizer)
        futile = [variable for series in self._futile() for variable in series.still]
        futile += [
            variable for series in self._series.values() if series.is_spent for variable in series.lives
        ]
        return {*futile, *(variable for (_, variable), row in self._successions.items() if row.is_habit)}

    def _futile(self) -> Iterator[_Series]:
        for series in self._series.values():
            alone = all(len(series.lives[variable].updated_at) == 1 for variable in series.still)
            if series.still and series.seen >= _STEPS_TO_JUDGE and alone:
                yield series

    def remade(self, view: View) -> Iterable[RemadeOptimizer]:
        sources = {source.node for source in view.event.sources}
        return [
            RemadeOptimizer(view.place(made), row.times, row.longest)
            for (made, variable), row in self._successions.items()
            if row.is_habit and variable in sources and made.frames
        ]

    def spent(self, view: View) -> Iterator[SpentSchedule]:
        sources = {source.node for source in view.event.sources}
        for series in self._series.values():
            if series.is_spent and (career := series.optimizer) and not sources.isdisjoint(series.lives):
                yield SpentSchedule(view.place(career.made), view.place(series.stack), career.steps * 3 // 4)

    def futile(self, view: View, *, is_complete: bool) -> Iterator[FutileUpdate]:
        """In a program that is cut short, a schedule may yet rise from zero, or gradients be piling up."""
        sources = {source.node for source in view.event.sources}
        for series in self._futile():
            career, still = series.optimizer, [variable for variable in series.still if variable in sources]
            if not career or not still or not (is_complete or series.is_rounded):
                continue
            restored = assignment_since(still[0], series.began)
            rate_set = career.rate_variable and assignment_since(career.rate_variable, 0)
            if restored and is_from_itself(restored, still[0]):
                continue
            set_at = career.scheduled_at or (rate_set.stack if rate_set else None)
            if restored or series.is_rounded or not series.rate:
                yield FutileUpdate(
                    [node for variable in still for node in view.nodes(variable)],
                    series.seen,
                    view.place(series.stack),
                    series.rate,
                    view.place(career.made),
                    view.place(set_at) if set_at else None,
                    view.place(restored.stack) if restored else None,
                )


def _is_spent(career: Career | None) -> bool:
    """Whether its schedule gave next to nothing from the end of the first quarter on."""
    if career is None or career.rate_at is None or career.steps < 2 * _STEPS_TO_JUDGE:
        return False
    least = _NEXT_TO_NOTHING * max(career.rate_at(0), career.highest_rate)
    return all(career.rate_at(career.steps * eighths // 8) < least for eighths in range(2, 9))


def _make_room(table: dict[Any, Any]) -> None:
    if len(table) >= _MOST_SERIES:
        del table[next(iter(table))]
