"""What the source proves of the weights behind a loss: that nothing holds, steps or registers them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from weakref import WeakKeyDictionary

from tapewright.frameworks.torch.library import hidden, modules
from tapewright.frameworks.torch.library.journal import AT_THE_END, Act, Journal, Pass
from tapewright.frameworks.torch.library.modules import Module
from tapewright.frameworks.torch.library.optimizers import Optimizer
from tapewright.frameworks.torch.library.telling import nodes_by_serial, stock_optimizers
from tapewright.frameworks.torch.library.tensors import Leaf
from tapewright.graph import GradientCall, Node
from tapewright.graph.facts.lifetimes import Ending, Fate, Holders, RemadeWeights
from tapewright.interpret.core import Arguments, Data, Machine, Value
from tapewright.interpret.nodes import Request
from tapewright.interpret.remaking import remade_optimizer
from tapewright.source import changes, repetition
from tapewright.source.document import Document
from tapewright.source.mentions import calls_named
from tapewright.source.places import callee_name

_LOADS = ("load_state_dict", "copy_", "_foreach_copy_", "vector_to_parameters")
_IN_PLACE = ("lerp_", "mul_", "add_", "sub_", "addcmul_", "_foreach_lerp_", "_foreach_add_", "_foreach_mul_")
_WITHOUT_STATE = ("SGD", "LBFGS", "Optimizer")
_CALLED: WeakKeyDictionary[Journal, dict[Module, bool]] = WeakKeyDictionary()
"""Each with whether it always ran in evaluation mode."""


def _note_call(m: Machine, module: Module, args: Arguments, result: Value) -> None:
    if module.cls or module.name or module.base == "Sequential":
        called = _CALLED.setdefault(Journal.of(m), {})
        called[module] = called.get(module, True) and module.state["training"].truth() is False


class _Fates:
    def __init__(self, journal: Journal) -> None:
        self._journal, events = journal, journal.events
        called = _CALLED.pop(journal, {})
        self._called = list(called)
        self._resting = {part.value for module in called if called[module] for part in module.parts()}
        self._optimizers = stock_optimizers(journal)
        self._stepping = {e.by for e in events if e.act is Act.STEP}
        self._stepped = {each for e in events if e.act is Act.STEP for each in e.tensors}
        self._read = {each for e in events if e.act in (Act.READ, Act.FEED) for each in e.tensors}
        # A gradient that is read from a tensor which is not known may be that of any weight.
        self.is_followed = all(isinstance(each, Leaf) for each in self._read)

    @cached_property
    def _documents(self) -> list[Document]:
        places = [each.place for each in self._journal.events] + [each.place for each in self._called]
        return list(dict.fromkeys(each.document for place in places for each in place.stack))

    @cached_property
    def _may_load(self) -> bool:
        return any(calls_named(document, _LOADS) for document in self._documents)

    @cached_property
    def _may_write(self) -> bool:
        writes = (calls_named(each, _IN_PLACE) or changes.stores(each, "data") for each in self._documents)
        return any(writes)

    @cached_property
    def _hidden(self) -> dict[Leaf, hidden.Found]:
        return hidden.search(self._called)

    def _is_left_alone(self, leaf: Leaf) -> bool:
        """By optimizers, by steps by hand and by code that is not followed."""
        return not (leaf in self._stepped or leaf in self._read or leaf.is_exposed or leaf.may_be_absent)

    def facts(self, taken: Pass, request: Request, call: GradientCall) -> Iterator[object]:
        own = next((each for each in self._optimizers if each.listed_at == request.implied_by), None)
        by_serial = nodes_by_serial(call)
        leaves = [each for each in taken.behind if isinstance(each, Leaf) and each.serial in by_serial]
        nodes = {leaf: by_serial[leaf.serial] for leaf in leaves if self._is_left_alone(leaf)}
        unheld = {leaf: node for leaf, node in nodes.items() if not leaf.is_held and leaf in taken.reached}
        if own:
            yield from hidden.untracked(unheld, self._hidden) if unheld else ()
            if _has_state(own) and own in self._stepping:
                yield from remade_optimizer(own.place, call.place, call, freezes="requires_grad")
        loops = repetition.loops_of(call.place)
        if not loops or not repetition.is_long(loops[-1]) or self._may_write:
            return
        late = {leaf for leaf in nodes if loops[-1] in repetition.loops_of(leaf.place)}
        remade = [leaf for leaf in unheld if leaf in late and leaf.layer and self._is_as_made(leaf)]
        if remade := [leaf for leaf in remade if repetition.runs_every_turn(leaf.place, loops[-1])]:
            yield from [RemadeWeights([nodes[leaf] for leaf in remade])] if own else ()
        fates = {
            node: Fate(
                leaf in unheld and self._is_as_made(leaf) and leaf not in self._resting,
                leaf not in late,
                None,
                leaf in late,
            )
            for leaf, node in nodes.items()
            if leaf not in late or leaf not in unheld
        }
        yield Ending(None, fates, has_trained=bool(self._stepping), idle_optimizer=None)
        yield self._holders(own, nodes, unheld, is_applied=request.implied_by != taken.place)

    def _is_as_made(self, leaf: Leaf) -> bool:
        is_copy = callee_name(leaf.place.node) == "deepcopy"
        return leaf.is_parameter and not (is_copy or self._may_load) and leaf not in self._hidden

    def _holders(
        self, own: Optimizer | None, nodes: dict[Leaf, Node], unheld: dict[Leaf, Node], *, is_applied: bool
    ) -> Holders:
        unapplied = [p for p in self._journal.passes if all(r.implied_by == p.place for r in p.requests)]
        waiting = {leaf for each in unapplied for leaf in each.leaves} if is_applied else set()
        idle = {
            nodes[leaf]: each.place
            for each in self._optimizers
            for leaf in each.held
            if each not in self._stepping and isinstance(leaf, Leaf) and leaf in nodes and leaf not in waiting
        }
        if own is None:
            return Holders(False, idle, [], [], [], None)
        beside = self._beside(own.held) if unheld else set()
        later = [node for leaf, node in unheld.items() if leaf.serial > own.serial and leaf in beside]
        others = (each for each in self._optimizers if each is not own and each in self._stepping)
        twin = next((each.place for each in others if set(each.held) == set(own.held)), None)
        return Holders(True, idle, later, [], [], twin)

    def _beside(self, held: list[Data]) -> set[Value]:
        """All that is registered in a model with some of these."""
        models = ({part.value for part in module.parts()} for module in self._called)
        return {value for parts in models if not parts.isdisjoint(held) for value in parts}


def _has_state(optimizer: Optimizer) -> bool:
    momentum = optimizer.place.argument(2, "momentum") if optimizer.base == "SGD" else None
    return optimizer.base not in _WITHOUT_STATE or bool(momentum and getattr(momentum.node, "value", 0))


def _judge(m: Machine, journal: Journal) -> None:
    if any(isinstance(each, Leaf) and not each.is_held for taken in journal.passes for each in taken.leaves):
        for module in _CALLED.get(journal, ()):
            module.parameters(m)  # which names them
    fates = _Fates(journal)
    for taken in journal.passes if fates.is_followed else ():
        for request in taken.requests if taken.whole_program and not taken.is_supposed else ():
            request.facts.append(partial(fates.facts, taken, request))


modules.WATCHERS.append(_note_call)
AT_THE_END.append(_judge)
