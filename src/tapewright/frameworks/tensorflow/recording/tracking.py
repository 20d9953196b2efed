"""Watch for weights that shape a loss, and that their model leaves out of its list."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import tensorflow as tf

from tapewright.frameworks.tensorflow.layer_advice import Gap
from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.holdings import Held, holdings, record_of
from tapewright.frameworks.tensorflow.recording.layer_weights import LayerWeights
from tapewright.frameworks.tensorflow.recording.patient import Patient
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.frameworks.tensorflow.recording.training_record import Training
from tapewright.graph import Node, Op, carries_gradient, downstream, upstream
from tapewright.graph.facts.layers import Untracked
from tapewright.record.patches import hooked
from tapewright.record.positions import Stack
from tapewright.record.values import Value, Variable
from tapewright.record.witnesses import View

_LISTS = ("trainable_variables", "trainable_weights")
_MOST_STEPS = 16


class _Suspect(NamedTuple):
    variable: Value
    node: Node
    made: Stack
    gap: Gap
    is_plain: bool


class Tracking(Patient[_Suspect]):
    def __init__(self, recorder: Recorder, training: Training, weights: LayerWeights) -> None:
        super().__init__(recorder)
        self._training, self._weights = training, weights.by_id
        self._models: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        """Those whose lists of weights have been read."""
        self._is_users = cache(recorder.dispatcher.stacks.is_users)
        self._watch_lists(tf.Module)

    def install_keras(self, keras: ModuleType) -> None:
        self._watch_lists(keras.layers.Layer)

    def _watch_lists(self, cls: type) -> None:
        def listing(original: Callable[[Any], Any], model: Any) -> Any:
            if self._models.get(id(model)) is not model:
                self._models[id(model)] = model
            return original(model)

        for name in _LISTS:
            if isinstance(listed := vars(cls).get(name), property) and listed.fget:
                self.recorder.patches.replace(cls, name, listed.getter(hooked(listed.fget, listing)))

    def suspects(self, view: View) -> Iterator[_Suspect]:
        graph = view.call.graph
        own = set(graph.sources.values())
        if all(node in own for node in graph.nodes if node.is_weight):
            return
        reached, sources = upstream([graph.target], carries_gradient), {s.node for s in view.event.sources}
        models = (reference() for reference in self._models.valuerefs())  # other threads may add to them
        for model in (each for each in models if each is not None):
            tracked = {record_of(h.thing) for h in holdings(model, None) if _is_trainable(h.thing)}
            if not tracked <= sources:
                continue
            for held in holdings(model, self._is_users):
                suspect = self._suspect(view, held, reached)
                # A model with no weights of its own may have no part in this call.
                is_its_own = bool(tracked) or held.gap is not Gap.CAPTURED or not held.in_model
                if suspect and held.in_model and held.gap is Gap.CAPTURED:
                    is_its_own = is_its_own and _feeds(
                        suspect.node, own
                    )  # else it judges, as in a perceptual loss
                if suspect and is_its_own and suspect.variable not in sources:
                    yield suspect

    def _suspect(self, view: View, held: Held, reached: dict[Node, None]) -> _Suspect | None:
        if type(held.thing) is internals.EagerTensor:
            used = getattr(held.thing, TAG, None)
            variable, gap = used and _made_from(used), None if held.gap else Gap.TENSOR
        else:
            used = variable = record_of(held.thing) if _is_trainable(held.thing) else None
            gap = held.gap
        if not (gap and used and variable and view.nodes(variable)) or _is_made_afresh(view, variable):
            return None
        if not any(node in reached for node in view.nodes(used)):
            return None
        made = self._weights[id(held.thing)].made if id(held.thing) in self._weights else used.stack
        is_plain = gap in (Gap.TF_VARIABLE, Gap.OTHER_LIBRARY) and not held.in_model
        return _Suspect(variable, view.nodes(variable)[0], made, gap, is_plain) if made.frames else None

    def tell(self, view: View, suspect: _Suspect) -> Untracked:
        gap, made = suspect.gap, view.place(suspect.made)
        is_due = self.is_over or not view.call.sources
        is_settled = is_due and self._training.is_left_alone(suspect.variable)
        return Untracked(suspect.node, made, gap.reason, gap.advice, suspect.is_plain, is_settled)


def _feeds(weight: Node, others: set[Node]) -> bool:
    """Whether what it computes goes on into an operation of those weights."""
    reads = downstream(others, lambda edge: edge.head.op in (Op.MOVE, Op.IDENTITY, Op.CAST))
    return any(edge.tail in reads for node in downstream([weight]) for edge in node.inputs)


def _is_trainable(thing: Any) -> bool:
    is_variable = type(thing) is not internals.EagerTensor
    return is_variable and bool(thing.trainable) and tf.as_dtype(thing.dtype).is_floating


def _made_from(tensor: Value) -> Value | None:
    """The trainable variable that the function which computed this tensor had just made."""
    pending = [tensor]
    for value in pending:
        if isinstance(value, Variable):
            is_beside = [f.code for f in value.stack.frames] == [f.code for f in tensor.stack.frames]
            if value.trainable and is_beside:
                return value
        elif len(pending) < _MOST_STEPS and not value.cut:
            pending += value.parents
    return None


def _is_made_afresh(view: View, variable: Value) -> bool:
    """In this very pass, although it is not the first."""
    event, observed = view.event, view.call.observed
    if event.target.body or not (event.recording and event.recording.nodes and observed):
        return False
    return observed.step > 1 and variable.time > event.recording.nodes[0].time
