"""Watch the regularisers and `add_loss` terms of layers, and whether they join a loss."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import tensorflow as tf

from tapewright.frameworks.tensorflow.layer_advice import ADD_LOSSES, DECLARE_EARLY
from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.holdings import record_of
from tapewright.frameworks.tensorflow.recording.layer_calls import is_rehearsal
from tapewright.frameworks.tensorflow.recording.layer_weights import LayerWeights, has_strength
from tapewright.frameworks.tensorflow.recording.patient import Patient, snapshot
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.frameworks.tensorflow.recording.training_record import Training
from tapewright.graph import Source
from tapewright.graph.facts.layers import Penalty
from tapewright.record.patches import hooked
from tapewright.record.positions import Stack
from tapewright.record.values import Value, Variable
from tapewright.record.witnesses import View
from tapewright.source import definitions
from tapewright.source.places import Place

_MOST_VALUES = 2_000


@dataclass(eq=False)
class _Term:
    """One regularised weight, or one call of `add_loss` in one layer."""

    declared: Stack
    has_joined: bool = False


class _Suspect(NamedTuple):
    term: _Term
    weight: Value
    source: Source
    is_of_weight: bool
    late: Place | None = None


class Penalties(Patient[_Suspect]):
    def __init__(self, recorder: Recorder, training: Training, weights: LayerWeights) -> None:
        super().__init__(recorder)
        self._training, self._weights = training, weights.by_id
        self._of_weights: weakref.WeakKeyDictionary[Value, _Term] = weakref.WeakKeyDictionary()
        self._of_layers: dict[int, dict[object, _Term]] = {}
        self._added: weakref.WeakKeyDictionary[Value, _Term] = weakref.WeakKeyDictionary()
        self._listed: weakref.WeakKeyDictionary[Value, None] = weakref.WeakKeyDictionary()

    def install_keras(self, keras: ModuleType) -> None:
        def add_loss(original: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
            recorder.quietly(self._note_added, layer, [args, kwargs])
            return original(layer, *args, **kwargs)

        def losses(original: Callable[[Any], Any], layer: Any) -> Any:
            if terms := original(layer):
                recorder.quietly(lambda: self._listed.update(dict.fromkeys(_records(terms))))
            return terms

        recorder, cls = self.recorder, keras.layers.Layer
        recorder.patches.wrap(cls, "add_loss", add_loss)
        recorder.patches.replace(cls, "losses", cls.losses.getter(hooked(cls.losses.fget, losses)))

    def _note_added(self, layer: Any, given: Any) -> None:
        if is_rehearsal(internals.current_graph()):
            return
        here, key = self.recorder.here(), id(layer)
        stack = here.stack
        if here.layer:  # the library adds it, as it does for an activity regulariser
            if not has_strength(getattr(layer, "activity_regularizer", None)):
                return
            stack = here.layer.built or stack
        if key not in self._of_layers:
            self._of_layers[key] = {}
            weakref.finalize(layer, self._of_layers.pop, key, None).atexit = False
        term = self._of_layers[key].setdefault(tuple(f[:2] for f in stack.frames[-1:]), _Term(stack))
        self._added.update({value: term for value in _records(given) if not _is_scaled_by_zero(value)})

    def suspects(self, view: View) -> Iterator[_Suspect]:
        event = view.event
        sources = {s.node: source for s, source in zip(event.sources, view.call.sources, strict=True)}
        added = snapshot(self._added)
        for value, term in added.items():
            term.has_joined |= bool(view.nodes(value))
        for value, term in added.items():
            is_of_call = event.recording and event.recording.tape in value.tapes
            if is_of_call and not term.has_joined and (weight := _nearest_weight(value)) in sources:
                yield _Suspect(term, weight, sources[weight], is_of_weight=False)
        joined = {_nearest_weight(v) for v in snapshot(self._listed) if v not in added and view.nodes(v)}
        for each in list(self._weights.values()):
            layer, variable = each.layer(), each.variable()
            if layer is None or variable is None or (weight := record_of(variable)) not in sources:
                continue
            is_late = each.is_regularised is None and vars(layer).get(each.setting) is not None
            if each.is_regularised or (is_late and has_strength(vars(layer)[each.setting])):
                term = self._of_weights.setdefault(weight, _Term(each.made))
                term.has_joined |= weight in joined
                late = _assignment(view.place(each.made), each.setting) if is_late else None
                if not term.has_joined:
                    yield _Suspect(term, weight, sources[weight], is_of_weight=True, late=late)

    def tell(self, view: View, suspect: _Suspect) -> Penalty | None:
        term, late = suspect.term, suspect.late
        if not self.is_over or term.has_joined or not self._training.trains(view, suspect.weight):
            return None
        declared, advice = late or view.place(term.declared), DECLARE_EARLY if late else ADD_LOSSES
        return Penalty(declared, suspect.source, suspect.is_of_weight, advice, is_late=late is not None)


def _records(terms: Any) -> list[Value]:
    return [getattr(term, TAG) for term in tf.nest.flatten(terms) if hasattr(term, TAG)]


def _is_scaled_by_zero(term: Value) -> bool:
    return term.op == "Mul" and any(getattr(p, "sample", None) == 0 and p.shape == () for p in term.parents)


def _nearest_weight(term: Value) -> Value | None:
    pending, seen = [term], {term}
    for value in pending:
        if isinstance(value, Variable) and value.trainable:
            return value
        if len(seen) < _MOST_VALUES and not value.cut:
            pending += (parent for parent in value.parents if parent not in seen)
            seen.update(value.parents)
    return None


def _assignment(made: Place, setting: str) -> Place:
    found = definitions.of_attribute(setting, made.document)
    return made.at(found[0].target).statement if found else made
