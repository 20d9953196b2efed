"""The regularisers and `add_loss` terms of layers, and whether they join a loss."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tapewright.frameworks.tensorflow.layer_advice import ADD_LOSSES
from tapewright.frameworks.tensorflow.library import journal
from tapewright.graph import GradientCall, Op
from tapewright.graph.facts.layers import Penalty
from tapewright.interpret.core import Arguments, Const, Data, Machine, Value
from tapewright.interpret.nodes import AbstractNode, Request
from tapewright.interpret.symbols import FAMILIES, MEASURED, Symbol, registers
from tapewright.interpret.unfolding import closure
from tapewright.source.places import Place

ACTIVITY = "activity_regularizer"


class _Added(NamedTuple):
    key: object
    """The same for every pass through one layer."""
    declared: Place
    term: Data


class Penalties(journal.Journal):
    def __init__(self, m: Machine) -> None:
        super().__init__(m)
        self.strong: set[Value] = set()
        """The regularisers whose strength is known not to be zero."""
        self._weights: list[Data] = []
        self._added: list[_Added] = []
        self._terms: dict[object, list[Value]] = {}

    def _is_strong(self, regularizer: Value) -> bool:
        return regularizer in self.strong or (isinstance(regularizer, Const) and bool(regularizer.value))

    def note_weight(self, weight: Data, options: Arguments) -> None:
        given = (each for name, each in options.keywords.items() if name.endswith("regularizer"))
        if any(self._is_strong(each) for each in given if each is not options.get(None, ACTIVITY)):
            self._weights.append(weight)

    def note_activity(self, layer: Value, made: Place, regularizer: Value, result: Value) -> None:
        if self._is_strong(regularizer) and isinstance(result, Data):
            self._added.append(_Added(layer, made, result))

    def note_added(self, layer: Value, term: Value) -> None:
        if isinstance(term, Data) and not (
            term.op is Op.MULTIPLY and any(i.number == 0 for i in term.inputs)
        ):
            self._added.append(_Added((layer, self.m.at), self.m.place, term))
            self.note_terms((layer, self.m.at), [term])

    def note_terms(self, key: object, terms: list[Value]) -> list[Value]:
        """If one of these reaches a loss, the penalty has joined it."""
        self._terms.setdefault(key, []).extend(terms)
        return terms

    def facts(self, request: Request, call: GradientCall) -> Iterator[Penalty]:
        if not (self._weights or self._added) or request.recording is None:
            return
        sources = journal.trained_by_serial(request, call)
        for key, declared, term in self._added:
            if request.recording in (term.tapes or ()) and not self._has_joined(key):
                weight = next((node for node in closure([term], _uncut) if node.is_weight), None)
                if weight and weight.serial in sources:
                    yield Penalty(declared, sources[weight.serial], False, ADD_LOSSES)
        for each in self._weights:
            if each.serial in sources and not self._has_joined(each):
                yield Penalty(each.place, sources[each.serial], True, ADD_LOSSES)

    def _has_joined(self, key: object) -> bool:
        return not self.in_some_loss.keys().isdisjoint(self._terms.get(key, ()))


def _uncut(node: AbstractNode) -> tuple[AbstractNode, ...]:
    return () if node.cut else node.inputs


@registers(MEASURED, "L1 L2 L1L2 l1 l2 l1_l2 OrthogonalRegularizer", "keras.regularizers.")
def _regularizer(m: Machine, symbol: Symbol, args: Arguments) -> Value:
    made = FAMILIES["keras.regularizers"](m, symbol.dotted, args)
    assert made
    if any(each.truth() for each in args.everything) or (not args.everything and symbol.last != "L1L2"):
        Penalties.of(m).strong.add(made)
    return made
