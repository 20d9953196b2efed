"""Follow each optimizer from its making on: its rate, its schedule, and whether its steps change anything."""

from __future__ import annotations

import weakref
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.optim import lr_scheduler

from tapewright.frameworks.torch.recording.optimizers import Optimizers
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.frameworks.torch.recording.trainers import Trainer
from tapewright.record.events import Requested, UpdateEvent
from tapewright.record.ledger import Ledger
from tapewright.record.lives import Career, next_look
from tapewright.record.positions import Stack
from tapewright.record.values import now

_FOLLOWED_FOR_A_LINE = 32
"""An inner loop may make an optimizer for each task."""
_COUNT_EPOCHS = (lr_scheduler.StepLR, lr_scheduler.MultiStepLR, lr_scheduler.ExponentialLR)


@dataclass(eq=False)
class Course:
    """What is kept of an optimizer after it is gone."""

    career: Career
    time: int
    leaves: weakref.WeakSet[Leaf]
    steps: list[int] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    """At those steps."""
    began: int = 0
    looked_at: int = 0
    """The times of the first and the latest of those steps."""
    given_rate: float | None = None
    counts_epochs: bool = False
    """Its scheduler is of a kind that is stepped once an epoch."""

    def is_twin_of(self, other: Course) -> bool:
        """Whether they take turns at the very same weights. One may also take over from another."""
        overlap = self.looked_at > other.began > 0 and other.looked_at > self.began > 0
        return self is not other and overlap and self.leaves == other.leaves

    def rate_at(self, step: int) -> float:
        return self.rates[max(bisect_right(self.steps, step) - 1, 0)]


class Careers:
    def __init__(self, recorder: Recorder, ledger: Ledger, admit: Callable[[Leaf], object]) -> None:
        """`admit` gives a leaf its life in the ledger."""
        self._recorder, self._ledger, self._admit = recorder, ledger, admit
        self._optimizers = recorder.dispatcher.witness(Optimizers)
        self.courses: dict[Stack, Course] = {}
        """Of the latest that each line has made."""
        self.stepped: weakref.WeakSet[Leaf] = weakref.WeakSet()
        self._of: weakref.WeakKeyDictionary[Trainer, Course] = weakref.WeakKeyDictionary()
        self._made: Counter[Stack] = Counter()
        self._optimizers.on_growth.append(self._grown)
        self._optimizers.on_look.append(self._before_step)
        recorder.wrap(lr_scheduler.LRScheduler, "__init__", self._scheduling)

    def _course(self, trainer: Trainer) -> Course:
        if trainer not in self._of:
            course = Course(Career(trainer.made), trainer.time, weakref.WeakSet())
            self._of[trainer] = self.courses[trainer.made] = course
            self._made[trainer.made] += 1
        return self._of[trainer]

    def _grown(self, trainer: Trainer, optimizer: Any) -> None:
        course = self._course(trainer)
        course.leaves.update(trainer.leaves)
        course.given_rate = _rate(optimizer)

    def _scheduling(self, original: Callable[..., None], scheduler: Any, *args: Any, **kwargs: Any) -> None:
        original(scheduler, *args, **kwargs)
        self._recorder.quietly(self._scheduled, scheduler)

    def _scheduled(self, scheduler: Any) -> None:
        if trainer := self._optimizers.trainers.get(scheduler.optimizer):
            course = self._course(trainer)
            course.career.scheduled_at = self._recorder.here().stack
            course.counts_epochs = isinstance(scheduler, _COUNT_EPOCHS)

    def _before_step(self, trainer: Trainer, optimizer: Any) -> None:
        course, step = self._course(trainer), trainer.steps + 1
        career, leaves = course.career, [leaf for leaf in trainer.leaves if leaf.trainable]
        trainer.next_look, course.looked_at = next_look(step), now()
        course.began = course.began or course.looked_at
        self.stepped.update(trainer.leaves)
        if self._made[trainer.made] > _FOLLOWED_FOR_A_LINE:
            return
        for leaf in leaves:
            self._admit(leaf)
        rate = _rate(optimizer)
        career.rate = lambda: rate
        if rate is not None:
            course.steps.append(step)
            course.rates.append(rate)
            career.rate_at, career.highest_rate = course.rate_at, max(career.highest_rate, rate)
        if not career.is_used:
            career.first_rate, career.has_state = rate, _has_state(optimizer) and not optimizer.state
            self._ledger.updates.employ(career, list(leaves))
        variables = [Requested(leaf, leaf.name, leaf.shape, True, True) for leaf in leaves]
        self._ledger.updates.note(UpdateEvent(self._recorder.here().stack, list(leaves), variables), step)


def _rate(optimizer: Any) -> float | None:
    """The highest of its groups'. None where one is not a plain number."""
    rates = [group.get("lr") for group in optimizer.param_groups]
    return max(map(float, rates)) if rates and all(isinstance(r, int | float) for r in rates) else None


def _has_state(optimizer: Any) -> bool:
    """L-BFGS is often restarted on purpose. Of a program's own optimizer it is not known."""
    if isinstance(optimizer, torch.optim.SGD):
        return any(group.get("momentum") for group in optimizer.param_groups)
    kind = type(optimizer)
    return kind.__module__.startswith("torch.optim") and kind not in (
        torch.optim.LBFGS,
        torch.optim.Optimizer,
    )
