"""Match backward passes with the optimizers that step on them, which gives each its sources."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tapewright.frameworks.torch.recording.judging import judge
from tapewright.frameworks.torch.recording.modules import Names
from tapewright.frameworks.torch.recording.passes import Pass, ancestors
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.events import GradientEvent, Requested
from tapewright.record.positions import Stack
from tapewright.record.values import Value, now
from tapewright.record.witnesses import Witness

_PATIENCE = 16
"""Steps for which an optimizer may get nothing from a loss that serves another, as its own may be rarer."""
_MOST_PASSES = 64


@dataclass(eq=False)
class Trainer:
    """An optimizer, or the code that reads gradients by hand."""

    made: Stack
    steps: int = 0
    stepped_at: int = 0
    cleared_at: int = 0
    trained: weakref.WeakSet[Value] = field(default_factory=weakref.WeakSet)
    """Those of its weights that have had a gradient at one of its steps."""
    starved: list[Requested] = field(default_factory=list)
    """At its last step, the others."""
    events: dict[Stack, GradientEvent] = field(default_factory=dict)
    """The latest at each place."""
    untrained: int = -1
    """How many were not yet among `trained` at its last step."""


class Steps(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._dispatcher = recorder, recorder.dispatcher
        self._names = recorder.dispatcher.witness(Names)
        self.passes: dict[Stack, Pass] = {}
        """The latest at each place, in their order."""
        self.before_finish: list[Callable[[], None]] = []
        self._judged: dict[Stack, dict[Stack, Stack]] = {}
        self._starving: dict[Stack, Trainer] = {}

    @property
    def latest(self) -> Pass | None:
        return next(reversed(self.passes.values()), None)

    def add(self, new: Pass) -> None:
        self.passes.pop(new.stack, None)
        self.passes[new.stack] = new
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
        since, trainer.stepped_at, trainer.steps = trainer.stepped_at, now(), trainer.steps + 1
        wanted = [each for each in held if each.trainable or not each.is_variable]
        fresh = [each for each in self.passes.values() if each.time > since]
        served = {each: sources for each in fresh if (sources := _served(each, wanted))}
        if served:
            self._judge_served(trainer, served, wanted, since)
        elif fresh and held:
            self._judge_idle(trainer, fresh[-1], wanted or held, since)

    def _judge_served(
        self, trainer: Trainer, served: Mapping[Pass, list[Requested]], wanted: list[Requested], since: int
    ) -> None:
        others = [each for each in wanted if not _is_explained(each, since)]
        if others or trainer.untrained:
            trainer.trained.update(each.node for each in wanted if not _is_without(each, since))
            trainer.untrained = sum(each.node not in trainer.trained for each in wanted)
        unseen = [each for each in others if not _is_without(each, since)]
        self._starve(trainer, [each for each in others if each.node not in trainer.trained])
        for each, sources in served.items():
            known = {source.node for source in sources}
            self._judge(
                trainer, each, [*sources, *(s for s in unseen + trainer.starved if s.node not in known)]
            )

    def _judge_idle(self, trainer: Trainer, latest: Pass, wanted: list[Requested], since: int) -> None:
        """No pass that the record shows has left it a gradient."""
        if any(isinstance(each.node, Leaf) and each.node.fed_at > since for each in wanted):
            trainer.trained.update(each.node for each in wanted)  # from another network's, as in A3C
            self._starve(trainer, [])
        elif reached := [each for each in wanted if each.node in latest.reached and not each.is_derived]:
            is_cleared = any(getattr(each.node, "cleared_at", 0) > latest.time for each in reached)
            self._judge(trainer, latest, [replace(each, missing=not is_cleared) for each in reached])
        elif any(each.norm for each in wanted) and not any(getattr(e.node, "reached_at", 0) for e in wanted):
            self._judge(trainer, latest, wanted)  # by a way that was not recorded
        elif not latest.serves_an_optimizer:
            self._judge(trainer, latest, [replace(each, missing=True, norm=None) for each in wanted])
        elif not trainer.trained and any(each.trainable or not each.is_variable for each in wanted):
            self._starve(trainer, wanted)
            stack = self._stack(latest, trainer)
            trainer.events[stack] = replace(latest.event(self._recorder, [], stack), sources_at=trainer.made)
            if trainer.steps >= _PATIENCE:
                self._judge(trainer, latest, trainer.starved)

    def _starve(self, trainer: Trainer, sources: list[Requested]) -> None:
        trainer.starved = [replace(each, missing=True, norm=None) for each in sources]
        if sources:
            self._starving[trainer.made] = trainer
        else:
            self._starving.pop(trainer.made, None)

    def _judge(self, trainer: Trainer, taken: Pass, sources: list[Requested]) -> None:
        event = taken.event(self._recorder, sources, self._stack(taken, trainer))
        event.sources_at, taken.is_claimed = trainer.made, True
        trainer.events[event.stack] = event
        judge(self._recorder, event, taken)

    def _stack(self, taken: Pass, trainer: Trainer) -> Stack:
        """Calls are told apart by their stacks, and one pass may serve several optimizers."""
        copies = self._judged.setdefault(taken.stack, {})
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
                self._judge(Trainer(taken.stack), taken, sources)
        while self._starving:
            for event in _last_words(self._starving.popitem()[1]):
                self._dispatcher.judge(event, lambda: None)
        self._judged.clear()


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


def _last_words(trainer: Trainer) -> Iterable[GradientEvent]:
    """Of its losses, those that were computed from the starved sources, or else the last."""
    starved = {each.node for each in trainer.starved}
    events = sorted(trainer.events.values(), key=lambda event: event.target.time)
    behind = {event: starved & ancestors(event.target) for event in events}
    unused = starved.difference(*behind.values())
    for event in events:
        if lost := behind[event] | (unused if event is events[-1] else set()):
            sources = [each for each in event.sources if each.node not in starved]
            sources += [each for each in trainer.starved if each.node in lost]
            yield replace(event, sources=sources, is_final=True, is_due=True, all_zero=None, is_finite=True)
