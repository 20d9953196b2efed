"""Find gradients that outlive their step, and go into another.

The record does not hear of every way to clear a gradient. So it only raises the doubt, and the gradients are
then looked at before the next backward passes.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

from tapewright.frameworks.torch import lapses
from tapewright.frameworks.torch.recording.lifetimes.digests import digest
from tapewright.frameworks.torch.recording.measuring import numbers
from tapewright.frameworks.torch.recording.optimizers import Optimizers
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.frameworks.torch.recording.trainers import Trainer
from tapewright.graph.facts.gradients import Lapse, OutOfTurn
from tapewright.record.noticeboard import Noticeboard
from tapewright.source.places import Place
from tapewright.source.repetition import loops_of

_LOOKS_FOR_A_DOUBT = 4
_STEPS_SEARCHED = (3, 16, 256)
_UNCHANGED = 0.999
"""A norm that is smaller than this share of the step's has been decayed on purpose."""


@dataclass(eq=False)
class _Watch:
    looks: int = 0
    weights: int | None = None
    """For steps by hand: a digest, since reading a gradient is not always a step."""
    has_moved: bool = False


class StaleGradients(Noticeboard):
    def __init__(self, recorder: Recorder) -> None:
        dispatcher = recorder.dispatcher
        super().__init__(dispatcher.reconsider)
        self._recorder, self._place = recorder, dispatcher.syntax.place
        self._steps, self._clearings = dispatcher.witness(Steps), dispatcher.witness(Optimizers).clearings
        self._doubts: weakref.WeakKeyDictionary[Trainer, int] = weakref.WeakKeyDictionary()
        self._watched: weakref.WeakKeyDictionary[Trainer, _Watch] = weakref.WeakKeyDictionary()
        self._is_watching = False
        recorder.before_backward.append(self._before_backward)
        self._steps.after_step.append(self._stepped)

    def _stepped(self, trainer: Trainer, used: list[Pass]) -> None:
        stale = _not_cleared(trainer) if used else []
        foreign = _foreign(used) if len(used) > 1 else None
        if len(used) > 1 and not foreign and trainer.steps in _STEPS_SEARCHED:
            self._search_overlap(trainer, used)
        watch = self._watched.get(trainer) if self._is_watching else None
        if watch and (foreign or (stale and (watch.has_moved or not trainer.is_by_hand))):
            fact = self._piling_up(trainer, used, stale) if stale else self._leak(trainer, used, foreign)
            own = next((each for each in used if not each.applied_at), used[-1])
            self.post(fact.lapse is Lapse.LEAK, fact, self._steps.stack_of(own, trainer))
            del self._watched[trainer]
        elif watch and watch.looks >= _LOOKS_FOR_A_DOUBT:
            del self._watched[trainer]
        elif not watch and (stale or foreign):
            doubts = self._doubts[trainer] = self._doubts.get(trainer, 0) + 1
            if doubts & (doubts - 1) == 0:
                self._watched[trainer], self._is_watching = _Watch(), True

    def _search_overlap(self, trainer: Trainer, used: list[Pass]) -> None:
        """Both losses are sent back before either step, and one only passes through these weights."""
        held = set(trainer.leaves)
        own = next((each for each in used if all(e in held for e in each.leaves if e.is_weight)), None)
        for other in used if own else ():
            if own and other.reached.issuperset(own.leaves) and _comes_from_others(other, held):
                fact = lapses.overlap(self._place(other.stack), self._step(trainer))
                if fact:
                    self.post(Lapse.OVERLAP, fact, self._steps.stack_of(own, trainer))

    def _before_backward(self, taken: Pass, _: list[Any]) -> None:
        if self._is_watching:
            for trainer, watch in list(self._watched.items()):
                self._look(trainer, watch, taken)
            self._is_watching = bool(self._watched)

    def _look(self, trainer: Trainer, watch: _Watch, taken: Pass) -> None:
        """Put the record right about gradients that it takes to be left over from some step."""
        left = {
            leaf: each.norm
            for each in trainer.held
            if isinstance(leaf := each.node, Leaf) and leaf in taken.reached
            if leaf.cleared_at < leaf.reached_at < self._steps.stepped_at
        }
        if not left:
            return
        watch.looks += 1
        gradients = [getattr(leaf.tensor, "grad", None) for leaf in left]
        for (leaf, applied), norm in zip(left.items(), numbers.norms(gradients), strict=True):
            least = _UNCHANGED * (applied or 0) if leaf.reached_at < trainer.stepped_at else 0
            if not norm or norm < least:
                leaf.cleared_at = taken.time - 1
        if trainer.is_by_hand:
            earlier, watch.weights = watch.weights, hash(tuple(digest(leaf.tensor) for leaf in left))
            watch.has_moved = earlier not in (None, watch.weights)

    def _piling_up(self, trainer: Trainer, used: list[Pass], stale: list[Leaf]) -> OutOfTurn:
        step, own = self._step(trainer), {each.node for each in trainer.held}
        first = next((each for each in used if not each.applied_at), used[-1])
        accumulates = first.count > 1 and not first.follows_a_step
        clearings = sorted(self._clearings.values(), key=lambda each: each.time, reverse=True)
        for each in clearings:
            is_recent = each.time > trainer.since
            if is_recent and not own.isdisjoint(each.leaves) and set(stale).isdisjoint(each.leaves):
                return lapses.out_of_turn(Lapse.PARTIAL, self._place(each.stack), step)
            is_rare = not is_recent and not accumulates and stale[0] in each.leaves
            if is_rare and loops_of(place := self._place(each.stack)):
                return lapses.out_of_turn(Lapse.RARE, place, step)
        # The last before the pass, if another line does the same work in the same turn, or nothing needs it.
        recent = [each for each in clearings if trainer.since < each.time < first.time]
        is_twice = any(each.leaves == recent[0].leaves for each in recent[1:])
        if is_twice or (recent and not any(leaf.is_held for leaf in recent[0].leaves)):
            return lapses.out_of_turn(Lapse.OTHERS, self._place(recent[0].stack), step)
        backward = self._place(first.stack)
        return lapses.never_cleared(backward, step, accumulates=accumulates, is_by_hand=trainer.is_by_hand)

    def _leak(self, trainer: Trainer, used: list[Pass], foreign: Pass | None) -> OutOfTurn:
        assert foreign
        own = {each.node for each in trainer.held}
        clearings = [each for each in self._clearings.values() if not own.isdisjoint(each.leaves)]
        stack = max(clearings, key=lambda each: each.time).stack if clearings else used[-1].stack
        return lapses.leak(self._place(stack), self._place(foreign.stack), self._step(trainer))

    def _step(self, trainer: Trainer) -> Place | None:
        return None if trainer.is_by_hand else self._place(self._recorder.here().stack)


def _not_cleared(trainer: Trainer) -> list[Leaf]:
    """Those to whose gradient from the step before a pass has added."""
    since = trainer.since
    return [
        leaf
        for each in trainer.held
        if isinstance(leaf := each.node, Leaf) and max(leaf.time, leaf.cleared_at) < since
        if each.norm and leaf.fed_at < since < leaf.reached_at
    ]


def _comes_from_others(taken: Pass, held: set[Leaf]) -> bool:
    """Whether these weights were used only after all of another optimizer's, as a critic's are."""
    uses = [
        (value.time, parent in held)
        for value in taken.reached
        for parent in value.parents
        if isinstance(parent, Leaf) and parent.is_held and parent.trainable
    ]
    order = [is_own for _, is_own in sorted(uses)]
    return len(set(order)) == 2 and order == sorted(order)


def _foreign(used: list[Pass]) -> Pass | None:
    """One that had served another optimizer by the time that this one's own loss was sent back."""
    own = used[-1]
    return None if own.applied_at else next((p for p in used if 0 < p.applied_at < own.time), None)
