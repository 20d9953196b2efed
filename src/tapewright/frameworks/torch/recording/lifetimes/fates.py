"""What becomes of each weight. PyTorch has many ways to write to one, so its numbers have the last word."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tapewright.frameworks.torch import rates
from tapewright.frameworks.torch.recording.leaves import leaf_behind
from tapewright.frameworks.torch.recording.lifetimes.careers import Careers
from tapewright.frameworks.torch.recording.lifetimes.digests import digest, finest_step
from tapewright.frameworks.torch.recording.lifetimes.hidden import Hidden
from tapewright.frameworks.torch.recording.modules import Names
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import Operation, Recorder
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.graph import Op
from tapewright.graph.facts.lifetimes import Fate, FutileUpdate, Holders, SpentSchedule
from tapewright.record.events import GradientEvent
from tapewright.record.ledger import Ledger, Site
from tapewright.record.lives import Life, assignment_since
from tapewright.record.positions import Stack
from tapewright.record.values import COPY, Copy, Value, Variable, now
from tapewright.record.witnesses import View
from tapewright.source.places import callee_name


@dataclass(eq=False)
class _Looks:
    """At a weight on which no optimizer has stepped."""

    first: int | None
    began: int
    latest: int
    has_changed: bool = False
    is_resting: bool = False
    """Its layer is in evaluation mode while it shapes the loss."""
    joined_after: Stack | None = None
    """The optimizer that had been given its model's weights before it was made."""


class Fates(Ledger):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder.dispatcher)
        self._recorder, self._names = recorder, recorder.dispatcher.witness(Names)
        self._steps = recorder.dispatcher.witness(Steps)
        self._careers = Careers(recorder, self, self._admit)
        self._hidden = recorder.dispatcher.witness(Hidden)
        self._looks: weakref.WeakKeyDictionary[Variable, _Looks] = weakref.WeakKeyDictionary()
        self._second_passes: dict[Stack, int] = {}
        recorder.after_backward.append(self._after_backward)
        self._steps.at_end.append(super().finish)
        for name in ("copy", "set data"):
            recorder.watchers[name].append(self._written)

    def finish(self) -> None:
        """`Steps` says when."""

    def _admit(self, leaf: Leaf) -> None:
        if leaf not in self.lives:
            tensor = leaf.reference or (lambda: None)
            self.lives[leaf] = Life(lambda: digest(tensor()), lambda: finest_step(tensor()))
            # Any other is a copy, or was loaded.
            if leaf.layer or callee_name(self._dispatcher.syntax.place(leaf.stack).node) == "Parameter":
                leaf.content = leaf.content or Copy(COPY, (), leaf.stack, initial=True, time=leaf.time)

    def _written(self, operation: Operation) -> None:
        leaf = leaf_behind(self._recorder, operation.args[0]) if len(operation.args) > 1 else None
        given = self._recorder.tags.get(operation.args[1]) if leaf else None
        if (
            given and given is not leaf and given.time < self._steps.stepped_at
        ):  # so it is no adjustment of the latest value
            given = None
        elif operation.name == "set data" and self._before_moves(given) is leaf:  # as `model.to` does
            return
        if leaf:
            leaf.content = Copy(COPY, (given,) if given else (), operation.here.stack)

    def _before_moves(self, value: Value | None) -> Value | None:
        while value and value.parents and self._recorder.framework.kinds.get(value.op) in (Op.MOVE, Op.CAST):
            value = value.parents[0]
        return value

    def _look_at(self, leaf: Leaf) -> None:
        self._admit(leaf)
        life, looks = self.lives[leaf], self._looks.get(leaf)
        life.is_frozen |= not leaf.trainable
        if leaf in self._careers.stepped or (looks and looks.has_changed):
            return
        self._steps.source(leaf, leaf.tensor)  # which names it, while it is still there
        current = life.digest()
        if looks is None:
            self._looks[leaf] = _Looks(current, now(), now(), has_changed=current is None)
        elif current is not None:
            looks.has_changed, looks.latest = current != looks.first, now()
        elif assignment_since(leaf, looks.latest):  # it went before it was looked at again
            looks.has_changed = True

    def _after_backward(self, taken: Pass) -> None:
        """Passes on which nothing steps are judged only at the end, when their weights may be gone."""
        if taken.count > 1 and taken.count & (taken.count - 1) == 0 and taken.stack not in self.sites:
            self._second_passes.setdefault(taken.stack, taken.time)
            for leaf in taken.leaves:
                self._look_at(leaf)

    def gradient(self, event: GradientEvent) -> None:
        super().gradient(event)
        if event.step and event.stack in self._second_passes:
            site = self.sites[event.stack]
            site.steps, site.second = event.step, self._second_passes[event.stack]

    def facts(self, view: View) -> Iterator[object]:
        event = view.event
        if event.framework is not self._recorder.framework or not event.sources_at:
            return
        leaves = [value for value in view.values.values() if isinstance(value, Leaf)]
        for leaf in leaves:
            self._look_at(leaf)
        own = {source.node for source in event.sources}
        others = [leaf for leaf in leaves if leaf.trainable and not leaf.is_held and leaf not in own]
        if others and not self.is_ending:
            self._place_in_models(others, event)
        yield from (self._with_rate(fact, view) for fact in super().facts(view))
        if event.sources_at in self._careers.courses or self.is_ending:
            yield self._holders(leaves, view)
        if self.is_ending:
            yield from self._hidden.untracked([leaf for leaf in others if self._is_left_alone(leaf)], view)

    def _place_in_models(self, others: list[Leaf], event: GradientEvent) -> None:
        root_of, course = self._names.root_of, self._careers.courses.get(event.sources_at or event.stack)
        own = [each.node for each in event.sources if isinstance(each.node, Leaf)]
        roots = {id(root_of(leaf.tensor)) for leaf in (course.leaves if course else own)} - {id(None)}
        self._hidden.search(others, roots)
        for leaf in others:
            layer = self._names.holder_of(leaf.tensor)[0]
            self._looks[leaf].is_resting = layer is not None and vars(layer).get("training") is False
            if course and leaf.time > course.time and id(root_of(leaf.tensor)) in roots:
                self._looks[leaf].joined_after = event.sources_at

    def _is_left_alone(self, leaf: Leaf) -> bool:
        is_written = leaf.content is not None and not leaf.content.initial and not leaf.layer
        return self._is_unchanged(leaf) and not self.lives[leaf].is_frozen and not is_written

    def _is_unchanged(self, weight: Variable) -> bool:
        looks = self._looks.get(weight)
        return looks is not None and not looks.has_changed and weight not in self._careers.stepped

    def fate(self, weight: Variable, life: Life, site: Site, view: View) -> Fate:
        is_unchanged, looks = self._is_unchanged(weight), self._looks.get(weight)
        assigned = assignment_since(weight, max(site.second, looks.began if looks else 0))
        is_first = weight.content is not None and weight.content.initial and not life.is_frozen
        is_first &= not (looks and looks.is_resting)
        place = view.place(assigned.stack) if assigned else None
        return Fate(is_first and is_unchanged, is_unchanged, place, weight.time > site.second)

    def _holders(self, leaves: list[Leaf], view: View) -> Holders:
        made, courses = view.event.sources_at, self._careers.courses
        own = courses.get(made) if made else None
        # A pass on which nothing steps is the better place to say that an optimizer is idle.
        waiting = {leaf for p in self._steps.passes.values() if own and not p.applied_at for leaf in p.leaves}
        idle = {
            node: view.place(stack)
            for stack, course in courses.items()
            for leaf in leaves
            if leaf in course.leaves and self._is_unchanged(leaf) and leaf not in waiting
            for node in view.nodes(leaf)
        }
        later = [
            node
            for leaf in leaves
            if leaf in self._looks and self._looks[leaf].joined_after is made
            for node in view.nodes(leaf)
        ]
        unheld = [leaf for leaf in leaves if leaf.trainable and not leaf.is_held and self._is_unchanged(leaf)]
        thawed = [node for leaf in unheld if self.lives[leaf].is_frozen for node in view.nodes(leaf)]
        singles = [leaf for leaf in unheld if not leaf.is_weight and leaf.shape in ((), (1,))]
        loose = [node for leaf in singles if self._hidden.may_be_a_weight(leaf) for node in view.nodes(leaf)]
        twins = (s for s, each in courses.items() if own and each.is_twin_of(own))
        return Holders(own is not None, idle, later, thawed, loose, next(map(view.place, twins), None))

    def _with_rate(self, fact: object, view: View) -> object:
        """Adds the line that gave the optimizer its rate, if that came after its making."""
        course = self._careers.courses.get(view.event.sources_at or view.event.stack)
        if not isinstance(fact, FutileUpdate | SpentSchedule) or not course or not course.rates:
            return fact
        if scheduled := course.career.scheduled_at:
            place = view.place(scheduled) if course.given_rate else None
            if place and course.counts_epochs and isinstance(fact, SpentSchedule):
                place = rates.stepped_with(place, fact.update) or place
        else:
            place = rates.set_by_hand(view.call.place) if course.rates[-1] != course.given_rate else None
        return replace(fact, rate_set_at=place)
