"""What the source proves of `zero_grad`: that it is missing between two steps, or comes too soon.

The journal holds every branch, so a clearing that is not there happens on no way through the program.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import pairwise

from tapewright.frameworks.torch import lapses
from tapewright.frameworks.torch.library.journal import AT_THE_END, Act, Event, Journal
from tapewright.frameworks.torch.library.optimizers import Optimizer
from tapewright.frameworks.torch.library.telling import stock_optimizers, tell
from tapewright.frameworks.torch.library.tensors import Leaf
from tapewright.graph.facts.gradients import Lapse, OutOfTurn
from tapewright.interpret.core import Data, Machine
from tapewright.source.repetition import loops_of
from tapewright.source.statements import conditions_of, exclude_each_other

_MOST_EVENTS = 2_000
Found = Iterator[tuple[Event, OutOfTurn]]
"""Each with the backward pass that it is told at."""


class _Turns:
    """The events that may bear on one optimizer's gradients."""

    def __init__(self, optimizer: Optimizer, events: list[Event]) -> None:
        self._all, self._optimizer = events, optimizer
        self._held = {each for each in optimizer.held if not getattr(each, "is_exposed", False)}
        self._events = [each for each in events if self._touched(each)]
        self._steps = [each for each in self._events if each.act is Act.STEP and each.by is optimizer]
        self._is_by_hand = any(each.act in (Act.READ, Act.FEED) for each in self._events)

    def _touched(self, event: Event) -> set[Data]:
        """An object that is not known may hold any of them."""
        is_known = event.act is Act.BACKWARD or event.by is self._optimizer or _are_leaves(event.tensors)
        return self._held.intersection(event.tensors) if is_known else self._held

    def _between(self, start: int, end: int, act: Act) -> list[Event]:
        return [each for each in self._events if start < each.time < end and each.act is act]

    def find(self) -> Found:
        if self._steps and not self._is_by_hand:
            yield from self._piling_up()
            yield from self._cleared_before_step()
            yield from self._dropped()

    def _piling_up(self) -> Found:
        for place in dict.fromkeys(step.place for step in self._steps):
            for earlier, step in pairwise(each for each in self._steps if each.place == place):
                passes = self._passes_for(step, earlier.time)
                clears = self._between(earlier.time, step.time, Act.CLEAR)
                clears = [each for each in clears if not self._is_for_another_step(each, step)]
                clears = [each for each in clears if not _is_rarer(each, step)]
                stale = set().union(*map(self._touched, passes)).difference(*map(self._touched, clears))
                stale &= set().union(*map(self._touched, self._passes_for(earlier, 0)))
                if stale and self._may_repeat(step, stale):
                    yield passes[0], self._blame(earlier, passes[0], step, stale)
                    break

    def _passes_for(self, step: Event, since: int) -> list[Event]:
        passes = self._between(since, step.time, Act.BACKWARD)
        return [each for each in passes if not exclude_each_other(each.place, step.place)]

    def _is_for_another_step(self, clear: Event, step: Event) -> bool:
        """As on a branch that is whole in itself."""
        beside = (other for other in self._steps if conditions_of(other.place) == conditions_of(clear.place))
        return exclude_each_other(clear.place, step.place) and any(beside)

    def _may_repeat(self, step: Event, stale: set[Data]) -> bool:
        """A step under a condition may be the one that ends an accumulation."""
        clears = [e for e in self._events if e.act is Act.CLEAR and not stale.isdisjoint(self._touched(e))]
        return _is_periodic(step) or all(
            conditions_of(step.place) <= conditions_of(each.place) or self._is_for_another_step(each, step)
            for each in clears
        )

    def _blame(self, earlier: Event, backward: Event, step: Event, stale: set[Data]) -> OutOfTurn:
        accumulates = loops_of(backward.place) != loops_of(step.place) or _is_periodic(step, backward)
        for clear in reversed(self._between(0, step.time, Act.CLEAR)):
            if self._is_for_another_step(clear, step):
                continue
            if clear.time > earlier.time and not _is_rarer(clear, step):
                return lapses.out_of_turn(Lapse.PARTIAL, clear.place, step.place)
            if loops_of(clear.place) and not accumulates and not stale.isdisjoint(clear.tensors):
                return lapses.out_of_turn(Lapse.RARE, clear.place, step.place)
        recent = [e for e in self._all if e.act is Act.CLEAR and earlier.time < e.time < backward.time]
        is_twice = any(e.tensors == recent[-1].tensors and e.place != recent[-1].place for e in recent[:-1])
        if is_twice or (recent and not any(getattr(each, "is_held", True) for each in recent[-1].tensors)):
            return lapses.out_of_turn(Lapse.OTHERS, recent[-1].place, step.place)
        return lapses.never_cleared(backward.place, step.place, accumulates=accumulates, is_by_hand=False)

    def _cleared_before_step(self) -> Found:
        found = []
        for step in self._steps:
            if passes := self._passes_for(step, 0):
                # A pass that has had its step, and been followed by another, is not this optimizer's.
                since = {each.act for each in self._all if passes[-1].time < each.time < step.time}
                if since >= {Act.STEP, Act.BACKWARD} or not (clear := self._clearing_of(passes[-1], step)):
                    return
                found.append(
                    (passes[-1], lapses.cleared_before_step(clear.place, passes[-1].place, step.place))
                )
        yield from found[:1]

    def _clearing_of(self, backward: Event, later: Event) -> Event | None:
        """One that surely takes all of its gradients before the later event."""
        for clear in self._between(backward.time, later.time, Act.CLEAR):
            is_whole = self._touched(backward).issubset(clear.tensors)
            if is_whole and conditions_of(clear.place) <= conditions_of(later.place):
                return clear
        return None

    def _dropped(self) -> Found:
        passes = [each for each in self._events if each.act is Act.BACKWARD]
        for first, second in pairwise(passes):
            step = next((each for each in self._steps if each.time > second.time), None)
            clear = self._clearing_of(first, second)
            if not step or not clear or not self._held.issuperset(first.tensors):
                continue
            steps = [e for e in self._all if e.act is Act.STEP and first.time < e.time < second.time]
            if first.place == second.place:
                is_alone = all(e.by is self._optimizer for e in self._all if e.act is Act.STEP)
                is_rarer = _is_periodic(step, first) or loops_of(step.place) == loops_of(first.place)[:-1]
                is_lost = is_rarer and all(each.place == step.place for each in steps)
                is_lost &= loops_of(clear.place) == loops_of(first.place)
                is_lost &= is_alone or lapses.is_averaged(first.place)
            else:
                is_lost = not steps and loops_of(first.place) == loops_of(step.place) != []
                is_lost &= conditions_of(first.place) == conditions_of(second.place)
            if is_lost and not lapses.has_hooks(first.place):
                yield first, lapses.dropped(clear.place, first.place, step.place)
                return


def _are_leaves(tensors: list[Data]) -> bool:
    return all(isinstance(each, Leaf) for each in tensors)


def _is_periodic(step: Event, beside: Event | None = None) -> bool:
    """Whether it runs at every so many turns, and the other event does not."""
    own = conditions_of(step.place) - (conditions_of(beside.place) if beside else set())
    tests = [node.test for node, is_first in own if is_first and isinstance(node, ast.If)]
    return any(isinstance(part, ast.Mod) for test in tests for part in ast.walk(test))


def _is_rarer(clear: Event, step: Event) -> bool:
    """Whether it runs at every so many of the turns in which the step does."""
    is_beside = loops_of(clear.place) == loops_of(step.place)
    return is_beside and conditions_of(step.place) < conditions_of(clear.place) and _is_periodic(clear, step)


def _judge(m: Machine, journal: Journal) -> None:
    passes = {each.time: each for each in journal.passes if each.whole_program and not each.is_supposed}
    for optimizer in stock_optimizers(journal) if passes and len(journal.events) <= _MOST_EVENTS else ():
        for backward, fact in _Turns(optimizer, journal.events).find():
            if backward.time in passes:
                tell(passes[backward.time], fact, optimizer)


AT_THE_END.append(_judge)
