"""Find gradients that are cleared before any step has used them."""

from __future__ import annotations

import weakref
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from tapewright.frameworks.torch import lapses
from tapewright.frameworks.torch.recording.optimizers import Optimizers
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.frameworks.torch.recording.trainers import Trainer
from tapewright.graph.facts.gradients import OutOfTurn
from tapewright.record.noticeboard import Noticeboard
from tapewright.record.positions import Stack
from tapewright.source.changes import is_conditional

_FEWEST_STEPS = 3
_USUAL = 2 / 3


@dataclass(eq=False)
class _Waste:
    """The passes at one place whose gradients were cleared unused."""

    cleared: Stack
    step: Stack | None = None
    run: int = 0
    """How many there have been since one was applied."""
    runs: Counter[int] = field(default_factory=Counter)
    """For each such number: how many steps came after it."""
    overtaken: int = 0
    """How often their weights then had a step on another pass."""
    accumulates: bool = False
    """Others were kept for the next to add to."""
    is_alone: bool = True
    """No other optimizer steps in between."""


class DroppedGradients(Noticeboard):
    def __init__(self, recorder: Recorder) -> None:
        dispatcher = recorder.dispatcher
        super().__init__(dispatcher.reconsider)
        self._recorder, self._place = recorder, dispatcher.syntax.place
        self._steps, self._clearings = dispatcher.witness(Steps), dispatcher.witness(Optimizers).clearings
        self._wastes: dict[Stack, _Waste] = {}
        self._stepped_at: weakref.WeakKeyDictionary[Leaf, tuple[int, Stack]] = weakref.WeakKeyDictionary()
        """Only while something is wasted."""
        self._empty: dict[Trainer, tuple[OutOfTurn, Stack]] = {}
        """The optimizers that have had their gradients cleared before every step so far."""
        recorder.before_backward.append(self._before_backward)
        self._steps.after_step.append(self._stepped)
        self._steps.at_end.append(self._conclude)

    def _before_backward(self, taken: Pass, _: list[Any]) -> None:
        last = self._steps.passes.get(taken.stack)
        if last and (self._wastes or not last.applied_at):
            self._count(last)

    def _count(self, last: Pass) -> None:
        waste = self._wastes.get(last.stack)
        if last.applied_at:
            if waste:
                waste.runs[waste.run] += 1
                waste.run = 0
        elif last.is_read or not last.serves_an_optimizer:
            return
        elif cleared := self._cleared_after(last, [leaf for leaf in last.leaves if leaf.is_held]):
            waste = waste or self._wastes.setdefault(last.stack, _Waste(cleared))
            waste.run += 1
            time, step = self._step_on(last)
            if time > last.time and not last.is_clipped:
                waste.overtaken, waste.step = waste.overtaken + 1, waste.step or step
            waste.is_alone &= self._steps.stepped_at < last.time
        elif waste:
            waste.accumulates = True

    def _cleared_after(self, taken: Pass, leaves: list[Leaf]) -> Stack | None:
        if not leaves or any(leaf.cleared_at < taken.time for leaf in leaves):
            return None
        later = [each for each in self._clearings.values() if each.time > taken.time]
        own = [each for each in later if not taken.reached.isdisjoint(each.leaves)]
        own = [each for each in own if leaves[0] in each.leaves] or own
        return min(own, key=lambda each: each.time).stack if own else None

    def _step_on(self, taken: Pass) -> tuple[int, Stack | None]:
        """By when each of its weights had last had one, and where."""
        steps = (self._stepped_at.get(leaf, (0, None)) for leaf in taken.leaves if leaf.is_held)
        return min(steps, key=lambda step: step[0])

    def _stepped(self, trainer: Trainer, used: list[Pass]) -> None:
        if used and self._wastes and trainer.leaves:
            step = trainer.stepped_at, self._recorder.here().stack
            self._stepped_at.update(dict.fromkeys(trainer.leaves, step))
            for waste in filter(None, (self._wastes.get(each.stack) for each in used)):
                waste.step = step[1]
        if trainer.trained:
            self._empty.pop(trainer, None)
        elif not trainer.is_by_hand and trainer.steps <= _FEWEST_STEPS:
            self._note_empty(trainer)

    def _note_empty(self, trainer: Trainer) -> None:
        for taken in reversed(self._steps.passes.values()):
            leaves = [leaf for leaf in trainer.leaves if leaf in taken.reached]
            is_its_own = taken.time > trainer.since and (taken is self._steps.latest or not taken.applied_at)
            if is_its_own and (stack := self._cleared_after(taken, leaves)):
                place, step = self._place(stack), self._place(self._recorder.here().stack)
                fact = lapses.cleared_before_step(place, self._place(taken.stack), step)
                self._empty = {old: its for old, its in self._empty.items() if old.made is not trainer.made}
                self._empty[trainer] = fact, self._steps.stack_of(taken, trainer)
                # Under a condition, or of another optimizer's loss, it may be a warm-up that will end.
                if trainer.steps == _FEWEST_STEPS and not taken.applied_at and not is_conditional(place):
                    self.post(fact.lapse, *self._empty.pop(trainer))
                return

    def _conclude(self) -> None:
        for fact, stack in self._empty.values():
            self.post(fact.lapse, replace(fact, may_be_meant=is_conditional(fact.place)), stack)
        for stack, waste in self._wastes.items():
            if (last := self._steps.passes.get(stack)) and (dropped := self._dropped(last, waste)):
                self.post(dropped.lapse, dropped, stack)
        self._empty, self._wastes = {}, {}

    def _dropped(self, last: Pass, waste: _Waste) -> OutOfTurn | None:
        backward, step = self._place(last.stack), waste.step
        if last.applied_at:
            self._count(last)
        if waste.accumulates or step is None or lapses.has_hooks(backward):
            return None
        fact = lapses.dropped(self._place(waste.cleared), backward, self._place(step))
        if not waste.runs:
            return fact if waste.overtaken >= _FEWEST_STEPS else None
        # A step that depends on the data skips batches at random, and on purpose.
        steps = [count for run, count in waste.runs.items() if run]
        if is_conditional(self._place(step)):
            is_a_habit = max(steps, default=0) >= max(2, _USUAL * waste.runs.total())
        else:
            is_a_habit = (
                sum(steps) >= _USUAL * waste.runs.total() and sum(waste.runs.elements()) >= _FEWEST_STEPS
            )
        if not is_a_habit:
            return None
        # With several optimizers, one may step less often than its loss is sent back.
        return replace(fact, may_be_meant=not (waste.is_alone or lapses.is_averaged(backward)))
