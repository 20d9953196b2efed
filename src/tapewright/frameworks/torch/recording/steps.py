"""Match backward passes with the optimizers that step on them, which gives each its sources."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tapewright.frameworks.torch.recording.measuring.judging import judge
from tapewright.frameworks.torch.recording.modules import Names
from tapewright.frameworks.torch.recording.passes import Pass, ancestors
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.frameworks.torch.recording.trainers import Trainer
from tapewright.record.events import GradientEvent, Requested
from tapewright.record.ledger import has_run_its_course
from tapewright.record.positions import Stack
from tapewright.record.values import Value, now
from tapewright.record.witnesses import Witness

__all__ = ["Steps", "Trainer"]

_MOST_PASSES = 64


class Steps(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._dispatcher = recorder, recorder.dispatcher
        self._names = recorder.dispatcher.witness(Names)
        self.passes: dict[Stack, Pass] = {}
        """The latest at each place, in their order."""
        self.latest: Pass | None = None
        self.stepped_at = 0
        """Of the latest step of any trainer."""
        self.after_step: list[Callable[[Trainer, list[Pass]], None]] = []
        """Each is also given the passes whose gradients the step has used."""
        self.before_finish: list[Callable[[], None]] = []
        self.at_end: list[Callable[[], None]] = []
        """Each is called once every pass has been judged, and before starved weights take over the views."""
        self._judged: dict[Stack, dict[Stack, Stack]] = {}
        self._starving: dict[Stack, Trainer] = {}
        self._is_complete = has_run_its_course(self._dispatcher)

    def add(self, new: Pass) -> None:
        if last := self.passes.pop(new.stack, None):
            new.count, new.follows_a_step = last.count + 1, last.time < self.stepped_at
        self.latest = self.passes[new.stack] = new
        if len(self.passes) > _MOST_PASSES:
            del self.passes[next(iter(self.passes))]
        for leaf in new.leaves:
            leaf.reached_at = new.time

    def source(self, value: Value, tensor: Any, *, missing: bool = False) -> Requested:
        if not isinstance(value, Leaf):
            return Requested(value, "", value.shape, False, False, missing)
        if not value.name:
            self._names.name(value, tensor)
        return Requested(value, value.name, value.shape, True, value.trainable, missing)

    def step(self, trainer: Trainer, held: list[Requested]) -> None:
        """Judge the passes since its last step. A source is `missing` if it has no gradient now."""
        since = trainer.since = trainer.stepped_at
        self.stepped_at = trainer.stepped_at = now()
        trainer.steps, trainer.held = trainer.steps + 1, held
        wanted = [each for each in held if each.trainable or not each.is_variable]
        used = [each for each in self.passes.values() if each.time > since]
        if len(used) == 1 and trainer.is_settled and _serves_all(used[0], wanted):  # as on nearly every step
            self._judge(trainer, used[0], wanted)
        elif served := {each: sources for each in used if (sources := _served(each, wanted))}:
            self._judge_served(trainer, served, wanted)
            used = list(served)
        elif used:
            self._judge_idle(trainer, used[-1], wanted or held)
            used = []
        for watch in self.after_step:
            watch(trainer, used)
        if trainer.is_by_hand and not any(getattr(each.node, "is_weight", False) for each in held):
            used = [each for each in used if not each.serves_an_optimizer]  # only an input's was read
        for each in used:
            each.applied_at = each.applied_at or trainer.stepped_at

    def _judge_served(
        self, trainer: Trainer, served: dict[Pass, list[Requested]], wanted: list[Requested]
    ) -> None:
        since = trainer.since
        others = [each for each in wanted if not _is_explained(each, since)]
        if others or not trainer.is_settled:
            trainer.trained.update(each.node for each in wanted if not _is_without(each, since))
        starved = [each for each in others if each.node not in trainer.trained]
        is_discarded = self._names.is_discarded
        self._starve(
            trainer, [each for each in starved if not is_discarded(getattr(each.node, "tensor", None))]
        )
        trainer.is_settled = not trainer.starved
        extra = [each for each in others if not _is_without(each, since)] + trainer.starved
        for each, sources in served.items():
            known = {source.node for source in sources} if extra else ()
            self._judge(trainer, each, sources + [source for source in extra if source.node not in known])

    def _judge_idle(self, trainer: Trainer, latest: Pass, wanted: list[Requested]) -> None:
        """No pass that the record shows has left it a gradient."""
        has_numbers = any(each.norm for each in wanted)
        fed_at = max((getattr(each.node, "fed_at", 0) for each in wanted), default=0)
        is_moved_over = has_numbers and (fed_at or latest.is_read) and not trainer.is_by_hand
        if fed_at > trainer.since or is_moved_over:
            trainer.trained.update(each.node for each in wanted)  # from another network's, as in A3C
            self._starve(trainer, [])
        elif reached := [each for each in wanted if each.node in latest.reached and not each.is_derived]:
            is_cleared = any(getattr(each.node, "cleared_at", 0) > latest.time for each in reached)
            self._judge(
                trainer, latest, [replace(each, missing=not is_cleared, norm=None) for each in reached]
            )
        elif has_numbers and not any(getattr(each.node, "reached_at", 0) for each in wanted):
            self._judge(trainer, latest, wanted)  # by a way that was not recorded
        elif wanted and not latest.serves_an_optimizer and not (latest.is_read and trainer.trained):
            self._judge(trainer, latest, [replace(each, missing=True, norm=None) for each in wanted])
        elif not trainer.trained and any(each.trainable or not each.is_variable for each in wanted):
            self._starve(trainer, wanted)  # its own loss may begin later, so only the end can tell
            fed = [self.source(leaf, leaf.tensor) for leaf in latest.leaves if leaf.is_weight]
            event = latest.event(self._recorder, fed, self.stack_of(latest, trainer))
            event.sources_at, trainer.events[event.stack] = trainer.made, event

    def _starve(self, trainer: Trainer, sources: list[Requested]) -> None:
        trainer.starved = [replace(each, missing=True, norm=None) for each in sources]
        if sources:
            self._starving[trainer.made] = trainer
        else:
            self._starving.pop(trainer.made, None)

    def _judge(
        self, trainer: Trainer, taken: Pass, sources: list[Requested], step: int | None = None
    ) -> None:
        event = taken.event(self._recorder, sources, self.stack_of(taken, trainer))
        event.sources_at, event.step, taken.is_claimed = trainer.made, step, True
        trainer.events[event.stack] = event
        judge(self._recorder, event, taken)

    def stack_of(self, taken: Pass, trainer: Trainer) -> Stack:
        """Calls are told apart by their stacks, and one pass may serve several optimizers."""
        copies = self._judged.get(taken.stack) or self._judged.setdefault(taken.stack, {})
        if trainer.made not in copies:
            copies[trainer.made] = Stack(taken.stack.frames) if copies else taken.stack
        return copies[trainer.made]

    def finish(self) -> None:
        self._recorder.quietly(self._finish)

    def _finish(self) -> None:
        for settle in self.before_finish:
            settle()
        for taken in list(self.passes.values()):
            if taken.stack not in self._judged and not taken.is_claimed and taken.leaves:
                sources = [self.source(leaf, leaf.tensor) for leaf in taken.leaves]
                self._judge(Trainer(taken.stack), taken, sources, taken.count)
        for conclude in self.at_end:
            conclude()
        while self._starving:
            for event in _last_words(self._starving.popitem()[1], is_complete=self._is_complete()):
                self._dispatcher.judge(event, lambda: None)
        self._judged.clear()


def _serves_all(taken: Pass, wanted: list[Requested]) -> bool:
    reached, time = taken.reached, taken.time
    for each in wanted:
        leaf = each.node
        if each.missing or leaf not in reached or not isinstance(leaf, Leaf) or leaf.cleared_at >= time:
            return False
    return bool(wanted)


def _served(taken: Pass, wanted: list[Requested]) -> list[Requested]:
    """Those that still have the gradient which this pass gave them."""
    reached = [each for each in wanted if each.node in taken.reached and not each.is_derived]
    kept = [each for each in reached if getattr(each.node, "cleared_at", 0) < taken.time]
    return kept if any(not each.missing for each in kept) else []


def _is_explained(source: Requested, since: int) -> bool:
    """Whether a pass or the program gave it a gradient since the last step."""
    leaf = source.node
    return isinstance(leaf, Leaf) and max(leaf.reached_at, leaf.fed_at) > since and not source.missing


def _is_without(source: Requested, since: int) -> bool:
    """`zero_grad` may leave zeros in place of None."""
    return source.missing or (source.norm == 0 and not _is_explained(source, since))


def _last_words(trainer: Trainer, *, is_complete: bool) -> Iterable[GradientEvent]:
    """Of its losses, those that were computed from the starved sources, or else the last."""
    starved = {each.node for each in trainer.starved}
    events = sorted(trainer.events.values(), key=lambda event: event.target.time)
    behind = {event: starved & ancestors(event.target) for event in events}
    unused = starved.difference(*behind.values())
    for event in events:
        if lost := behind[event] | (unused if event is events[-1] else set()):
            sources = [each for each in event.sources if each.node not in starved]
            # An optimizer that got nothing at all is judged alone, unless it may be waiting for its turn.
            is_misplaced = not all(getattr(each.node, "is_held", True) for each in sources)
            if not trainer.trained and (is_misplaced or (is_complete and behind[event])):
                sources = []
            sources += [each for each in trainer.starved if each.node in lost]
            yield replace(event, sources=sources, is_final=True, is_due=True, all_zero=None, is_finite=True)
