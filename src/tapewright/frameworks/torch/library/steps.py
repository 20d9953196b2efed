"""Match backward passes with the optimizers that step on them, which gives each its sources."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from tapewright.frameworks.torch.calls import NAME
from tapewright.frameworks.torch.library import tensors
from tapewright.frameworks.torch.library.gradients import RETAINED
from tapewright.frameworks.torch.library.journal import MATCHERS, Act, Event, Journal, Pass
from tapewright.frameworks.torch.library.tensors import Leaf
from tapewright.graph import Op, Unknown
from tapewright.interpret.core import Data, Machine
from tapewright.interpret.nodes import AbstractNode, Kind, Request
from tapewright.source.places import Place

Nodes = dict[AbstractNode, None]

_DRAWS = ("normal", "Normal.sample", "MultivariateNormal.sample", "Laplace.sample", "Beta.sample")


@dataclass(eq=False)
class _Trainer:
    """An optimizer, or the code that reads gradients by hand."""

    listed_at: Place
    held: Nodes = field(default_factory=dict)
    served: dict[Pass, Nodes] = field(default_factory=dict)
    """The passes that it steps on, with those of its tensors that each may reach."""
    idle: dict[Pass, None] = field(default_factory=dict)
    """The last pass before each step that had nothing to apply."""
    unseen: list[AbstractNode] = field(default_factory=list)
    """Lists of parameters that unknown code has given it."""
    stepped_at: int = 0


class _Matching:
    def __init__(self, m: Machine, journal: Journal) -> None:
        self._m, self._passes = m, journal.passes
        self._trainers: dict[Hashable, _Trainer] = {}
        self._cleared_at: dict[AbstractNode, int] = defaultdict(int)
        self._fed = {each for e in journal.events if e.act is Act.FEED for each in e.tensors}
        self._held = {each for e in journal.events if e.act is Act.STEP for each in e.tensors}
        for event in journal.events:
            if event.act is Act.CLEAR:
                self._cleared_at.update(dict.fromkeys(event.tensors, event.time))
            elif event.act is Act.STEP:
                self._step(event.by, event)
            elif event.act is Act.READ and self._is_stepped_by_hand(event.tensors[0]):
                self._step(None, event)

    def _is_stepped_by_hand(self, tensor: Data) -> bool:
        is_known = tensors.is_leaf(tensor) or _is_derived(tensor)
        return is_known and tensor not in self._held and not getattr(tensor, "is_held", False)

    def _step(self, key: Hashable, event: Event) -> None:
        trainer = self._trainers.setdefault(key, _Trainer(event.listed_at or event.place))
        held = list(filter(tensors.may_be_trained, event.tensors))
        trainer.held |= dict.fromkeys(held)
        trainer.unseen += (
            e for e in event.tensors if e.wild and e.op is Op.UNKNOWN and e not in trainer.held
        )
        earlier = [each for each in self._passes if each.time < event.time]
        fresh = [each for each in earlier if each.time > trainer.stepped_at] if key else earlier[-1:]
        trainer.stepped_at = event.time
        reached = {each: [source for source in held if source in each.reached] for each in fresh}
        kept = {each: [s for s in reached[each] if self._cleared_at[s] < each.time] for each in fresh}
        if not any(kept.values()):  # they may have been cleared on one side of a branch only
            kept = {each: reached[each] for each in fresh[-1:]}
        for each, sources in kept.items():
            if sources:
                trainer.served.setdefault(each, {}).update(dict.fromkeys(sources))
            elif held and not any(kept.values()):
                trainer.idle[each] = None

    def ask(self) -> None:
        for trainer in self._trainers.values():
            self._ask_for(trainer)
        for each in self._passes:
            if not each.requests:
                self._ask_unclaimed(each)
            self._m.gradients += each.requests

    def _ask_for(self, trainer: _Trainer) -> None:
        trained = {source for sources in trainer.served.values() for source in sources} | self._fed
        untrained = [each for each in trainer.held if each not in trained]
        for taken, reached in trainer.served.items():
            starved = [each for each in untrained if _state(each, taken) is not False]
            sure = [each for each in starved if self._is_surely_starved(each, taken, trainer)]
            request = _ask(taken, [*reached, *sure], trainer.listed_at)
            if draw := _draw_before_a_layer(taken, reached):
                request.doubt = Unknown(draw.place, "passes no gradient back from the layers that use it")
            for each in trainer.unseen:
                request.doubt = Unknown(each.place, "gives the optimizer parameters that are not in view")
            for each in reversed([each for each in starved if each in taken.behind or _is_sure(each)]):
                request.doubt = Unknown(each.place, "was not seen to get a gradient", name=each.name)
        for taken in trainer.idle:
            if taken not in trainer.served and self._is_meant_for(trainer, taken):
                wanted = [each for each in trainer.held if _state(each, taken) is not False]
                _ask(taken, wanted or [*trainer.held], trainer.listed_at)

    def _is_meant_for(self, trainer: _Trainer, taken: Pass) -> bool:
        """Whether a pass that gave an optimizer nothing was its own, and not merely the last to run."""
        if trainer.unseen or taken.has_strangers or not self._fed.isdisjoint(trainer.held):
            return False
        is_used = not trainer.held.keys().isdisjoint(taken.behind)
        is_served = any(taken in other.served for other in self._trainers.values())
        if not is_served and not any(getattr(leaf, "is_held", False) for leaf in taken.leaves):
            # With no weights behind it, the loss may be made of what code that is not followed collects.
            is_shown = self._sees_all(taken) or any(each.is_weight for each in taken.behind)
            return is_used or (is_shown and not trainer.served)
        is_by_hand = trainer is self._trainers.get(None)  # it may only be looking
        return not (trainer.served or is_by_hand) and (is_used or self._sees_all(taken))

    def _sees_all(self, taken: Pass) -> bool:
        return taken.whole_program and not self._m.unseen_code_ran

    def _is_surely_starved(self, source: AbstractNode, taken: Pass, trainer: _Trainer) -> bool:
        """It is blamed on the passes that were computed from it, or else on the last."""
        if not _is_sure(source) or _state(source, taken) is None or taken.has_strangers:
            return False
        if any(source in each.behind for each in trainer.served):
            return source in taken.behind
        is_last = taken is next(reversed(trainer.served))
        return is_last and self._sees_all(taken) and not any(source in each.behind for each in self._passes)

    def _ask_unclaimed(self, taken: Pass) -> None:
        """No step is seen to follow, so the sources have to be inferred."""
        weights = [each for each in taken.leaves if each.is_weight]
        behind = [each for each in taken.behind if tensors.is_leaf(each) and each not in taken.frozen]
        if taken.has_strangers or (taken.leaves and not weights and self._trainers):
            behind = []  # it may be for an input, or for a model that is not in view
        frozen = {} if taken.has_strangers else taken.frozen
        held = [each for each in behind if each in self._held]
        request = _ask(taken, [*(weights or held or behind or taken.leaves or frozen)], taken.place)
        request.doubt = Unknown(
            taken.place, "is followed by no step of an optimizer whose parameters are in view"
        )


def _ask(taken: Pass, sources: list[AbstractNode], listed_at: Place) -> Request:
    for each in sources:
        if _state(each, taken) is False:
            taken.frozen.setdefault(each, tensors.switched_at(each))
    request = taken.ask(NAME, sources)
    request.implied_by, request.filtered = listed_at, True
    request.derived = frozenset(filter(_is_derived, sources))
    return request


def _state(source: AbstractNode, taken: Pass) -> bool | None:
    """Whether it required a gradient. Of one that took no part, only the end of the program is known."""
    if source in taken.frozen or not tensors.is_leaf(source):
        return source not in taken.frozen
    state = tensors.requires_grad(source)
    return None if source in taken.behind and state is False else state


def _is_sure(source: AbstractNode) -> bool:
    return not isinstance(source, Leaf) or not (source.is_exposed or source.may_be_absent)


def _draw_before_a_layer(taken: Pass, sources: Nodes) -> AbstractNode | None:
    """Other terms may reach every source, as a VAE's divergence does, while this one gives them nothing."""
    draws = [each for each in taken.reached if tensors.name_of(each) in _DRAWS and not each.paused_at]
    layers = [each for each in taken.reached if draws and each.op is Op.MATMUL]
    used = tensors.followed_from(layers)
    found = (e for e in draws if e in used and not sources.keys().isdisjoint(tensors.followed_from(e.inputs)))
    return next(found, None)


def _is_derived(tensor: AbstractNode) -> bool:
    """Surely the result of an operation on a leaf, and so without a `.grad`."""
    if (
        tensor.kind is not Kind.TENSOR
        or tensor.op <= Op.CONDITION
        or RETAINED in getattr(tensor, "state", ())
    ):
        return False
    return tensors.passes_gradient(tensor) and any(map(tensors.is_leaf, tensors.followed_from([tensor])))


MATCHERS.append(lambda m, journal: _Matching(m, journal).ask())
