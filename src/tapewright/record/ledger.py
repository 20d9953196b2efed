"""Follow the weights of each gradient call from its first step to the end of the program."""

from __future__ import annotations

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from tapewright.graph.facts.lifetimes import Ending, Fate, RemadeWeights
from tapewright.record.dispatcher import Dispatcher
from tapewright.record.events import GradientEvent, UpdateEvent
from tapewright.record.lives import Career, Life, Lives, assignment_since, has_first_value
from tapewright.record.positions import Stack
from tapewright.record.updates import Updates
from tapewright.record.values import Event, Variable, now
from tapewright.record.witnesses import View, Witness

_STEPS_OF_A_HABIT = 4


@dataclass(eq=False)
class Site:
    steps: int = 0
    times: tuple[int, int] = (0, 0)
    """Of the step before the last, and of the last."""
    second: int = 0
    """The time of the second step, by which the first update has been made."""
    weights: dict[Variable, int | None] = field(default_factory=dict)
    """Those of the last search, with a digest of each that may be a twin of the sources."""
    remade: dict[Stack, int] = field(default_factory=dict)
    """For each line that made some of them: in how many searches in a row they were new, or -1."""
    searched: int = 0


class Ledger(Witness):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, self.lives = dispatcher, Lives()
        self.updates = Updates(self.lives)
        self.latest_optimizers: dict[Stack, Career] = {}
        self.sites: dict[Stack, Site] = defaultdict(Site)
        self._has_trained = self.is_ending = self._is_complete = False
        self._has_run_its_course, self._process = has_run_its_course(dispatcher), os.getpid()

    def gradient(self, event: GradientEvent) -> None:
        site = self.sites[event.stack]
        site.steps, site.times = site.steps + 1, (site.times[1], now())
        if site.steps == 2:
            site.second = site.times[1]

    def update(self, update: UpdateEvent) -> None:
        self._has_trained = True
        self.updates.note(update)

    def ran(self, events: list[Event], runs: int) -> None:
        """Before some of the runs of a compiled step."""
        for event in events:
            if isinstance(event, GradientEvent):
                self.gradient(event)
                site = self.sites[event.stack]
                site.steps, site.times = max(site.steps, runs), (0, 0)
            elif isinstance(event, UpdateEvent):
                self._has_trained = True
                self.updates.note(event, runs)

    def finish(self) -> None:
        """Only the innermost session ends. For the others the program goes on."""
        if self._process != os.getpid():  # a fork sees only a part of the program, and may not read tensors
            return
        listener = self._dispatcher.listeners[-1]
        self.is_ending, self._is_complete = True, self._has_run_its_course()
        suspects = self.updates.finish()
        for stack, site in list(self.sites.items()):
            if any(weight in suspects or not self.lives[weight].updated_at for weight in site.weights):
                listener.examiner.reconsider(stack)
        self.is_ending = False

    def facts(self, view: View) -> Iterator[object]:
        site = self.sites[view.event.stack]
        if not self.is_ending:
            self._take_stock(site, view)
        yield from self.updates.remade(view)
        remade = [weight for weight in site.weights if site.remade.get(weight.stack, 0) >= 2]
        if remade and site.steps >= _STEPS_OF_A_HABIT:
            yield RemadeWeights([node for weight in remade for node in view.nodes(weight)], site.steps)
        if self.is_ending:
            yield from self.updates.futile(view, is_complete=self._is_complete)
            if self._is_complete:
                yield from self.updates.spent(view)
                yield self._ending(site, view)

    def _take_stock(self, site: Site, view: View) -> None:
        for _, variables in self._dispatcher.frozen():
            for variable in variables:
                if isinstance(variable, Variable) and variable in self.lives:
                    self.lives[variable].is_frozen = True
        sources = {source.node for source in view.event.sources}
        shapes, known, site.weights = {source.shape for source in sources}, site.weights, {}
        for variable, life in list(self.lives.items()):
            if view.nodes(variable) and variable.smooth:
                is_twin = variable not in sources and variable.shape in shapes and variable not in known
                site.weights[variable] = life.digest() if is_twin else known.get(variable)
        if site.searched != site.steps and site.times[0]:
            self._count_new_weights(site)
        site.searched = site.steps

    def _count_new_weights(self, site: Site) -> None:
        is_new: dict[Stack, bool] = {}
        for weight in site.weights:
            is_fresh = weight.time > site.times[0] and has_first_value(weight)
            is_fresh &= weight.trainable and not self.lives[weight].is_frozen
            is_new[weight.stack] = is_new.get(weight.stack, True) and is_fresh
        for stack, new in is_new.items():
            count = site.remade.get(stack, 0)
            site.remade[stack] = count + 1 if new and count >= 0 else -1

    def _ending(self, site: Site, view: View) -> Ending:
        fates = {
            node: self.fate(weight, self.lives[weight], site, view)
            for weight in site.weights
            for node in view.nodes(weight)
        }
        idle = (stack for stack, career in self.latest_optimizers.items() if not career.is_used)
        return Ending(site.steps, fates, self._has_trained, next(map(view.place, idle), None))

    def fate(self, weight: Variable, life: Life, site: Site, view: View) -> Fate:
        first, last, assigned = site.weights[weight], weight.content, assignment_since(weight, site.second)
        is_unassigned = last is not None and last.body is None and last.time < site.second
        now = None if first is None else life.digest()
        return Fate(
            has_first_value(weight) and not life.is_frozen and not life.updated_at,
            not life.updated_at and (is_unassigned if now is None else now == first),
            view.place(assigned.stack) if assigned else None,
            weight.time > site.second,
        )


def has_run_its_course(dispatcher: Dispatcher) -> Callable[[], bool]:
    """Gives a test for the end of a session: that neither an error nor a limit has cut the program short."""
    old_error = _last_error()

    def test() -> bool:
        limit = dispatcher.listeners[-1].limit
        has_failed = not isinstance(sys.exc_info()[1], SystemExit | None) or _last_error() != old_error
        return not (has_failed or (limit and limit.is_reached))

    return test


def _last_error() -> int:
    """Identifies the last exception that nothing caught."""
    return id(getattr(sys, "last_value", None))
