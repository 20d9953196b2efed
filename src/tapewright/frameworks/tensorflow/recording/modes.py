"""Watch the layers that have two modes. A model with none of them pays nothing."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import tensorflow as tf

from tapewright.frameworks.tensorflow.guarded_dropout import guarded_dropout
from tapewright.frameworks.tensorflow.layer_advice import MODE
from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.holdings import weights_of
from tapewright.frameworks.tensorflow.recording.layer_calls import LayerCalls, Way, is_rehearsal
from tapewright.frameworks.tensorflow.recording.patient import Patient, snapshot
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.frameworks.tensorflow.recording.training_record import Training, is_as_made
from tapewright.graph import Node, Source
from tapewright.graph.facts.layers import Effect, ModalLayer, Pass, Purpose
from tapewright.record.positions import Stack
from tapewright.record.values import Value
from tapewright.record.witnesses import View

_LAYERS = {
    Effect.DROPOUT: "Dropout AlphaDropout GaussianDropout RNN LSTM GRU Attention",
    Effect.NOISE: "GaussianNoise",
    Effect.STATISTICS: "BatchNormalization",
}
_RATES = ("rate", "stddev", "dropout", "recurrent_dropout")
_MOST_PASSES = 64


@dataclass(eq=False)
class _Layer:
    """Outlives the layer itself for as long as a call may be judged again."""

    effect: Effect
    made: Stack
    keyword: str | None
    passes: dict[object, _Pass] = field(default_factory=dict)
    weights: list[Value] | None = None
    is_fresh: bool = True


@dataclass(eq=False)
class _Pass:
    is_on: bool | None
    way: Way
    purpose: Purpose


class _Suspect(NamedTuple):
    layer: _Layer
    trained: dict[Value, Source]
    outputs: dict[_Pass, list[Node]]


class Modes(Patient[_Suspect]):
    def __init__(self, recorder: Recorder, training: Training) -> None:
        super().__init__(recorder)
        self._training, self._calls = training, LayerCalls(recorder)
        self._layers: dict[object, _Layer] = {}
        self._outputs: weakref.WeakKeyDictionary[Value, dict[_Pass, _Layer]] = weakref.WeakKeyDictionary()
        recorder.patches.wrap(tf.nn, "dropout", self._function)

    def install_keras(self, keras: ModuleType) -> None:
        self._calls.install_keras(keras)
        for effect, names in _LAYERS.items():
            classes = (getattr(keras.layers, name) for name in names.split() if hasattr(keras.layers, name))
            for owner in {next(c for c in cls.__mro__ if "call" in vars(c)) for cls in classes}:
                self.recorder.patches.wrap(owner, "call", partial(self._layer, effect))
        if hasattr(keras, "random"):
            self.recorder.patches.wrap(keras.random, "dropout", self._function)

    def _layer(
        self, effect: Effect, original: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any
    ) -> Any:
        result = original(layer, *args, **kwargs)
        self.recorder.quietly(self._note_layer, effect, layer, args, kwargs, result)
        return result

    def _function(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        rate = args[1] if len(args) > 1 else kwargs.get("rate")
        if isinstance(rate, float) and rate > 0:
            self.recorder.quietly(self._note_function, result)
        return result

    def _note_layer(self, effect: Effect, layer: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        if effect is not Effect.STATISTICS and not _has_rate(layer):
            return
        mode = kwargs.get(MODE, next((each for each in args if isinstance(each, bool)), None))
        # A subclass that overrides `call` has its own idea of the modes.
        is_plain = type(layer).call.__module__.startswith(("keras.", "tf_keras."))
        is_on = bool(mode) if is_plain and isinstance(mode, bool | int | None) else None
        here, key = self.recorder.here(), id(layer)
        if key not in self._layers:
            self._layers[key] = _Layer(effect, (here.layer and here.layer.built) or here.stack, MODE)
            weakref.finalize(layer, self._layers.pop, key, None).atexit = False
        if vars(layer).get("_trainable", True):
            self._note(self._layers[key], here.stack, result, is_on=is_on)
        else:
            self._layers[key].is_fresh = False

    def _note_function(self, result: Any) -> None:
        here = self.recorder.here()
        if here.stack.frames and not here.layer:  # else one of the library's layers called it
            layer = _Layer(Effect.DROPOUT, here.stack, None)
            self._note(
                self._layers.setdefault(here.stack.frames[-1][:2], layer), here.stack, result, is_on=True
            )

    def _note(self, layer: _Layer, stack: Stack, result: Any, *, is_on: bool | None) -> None:
        # `fit` trains and validates from one stack.
        graph, key = internals.current_graph(), (stack, is_on, self.recorder.thread.predicting)
        run = layer.passes.get(key)
        if run is None:
            if len(layer.passes) >= _MOST_PASSES or is_rehearsal(graph):
                return
            way = self._calls.way(stack, is_function=layer.keyword is None)
            run = layer.passes[key] = _Pass(is_on, way, way.purpose)
        # A layer that is off may give back its very input, which other passes share.
        if is_on is not False or self.recorder.thread.tapes or graph is not None:
            for output in filter(None, (getattr(each, TAG, None) for each in tf.nest.flatten(result))):
                self._outputs.setdefault(output, {})[run] = layer

    def facts(self, view: View) -> list[object]:
        return [*super().facts(view), *guarded_dropout(view.call)]

    def suspects(self, view: View) -> Iterator[_Suspect]:
        found: dict[_Layer, dict[_Pass, list[Node]]] = {}
        for value, runs in snapshot(self._outputs).items():
            for run, layer in list(runs.items()) if view.nodes(value) else ():
                run.purpose = Purpose.GRADIENT
                found.setdefault(layer, {}).setdefault(run, []).extend(view.nodes(value))
        pairs = zip(view.event.sources, view.call.sources, strict=True)
        sources = {asked.node: source for asked, source in pairs if asked.is_variable}
        for layer, outputs in sorted(
            found.items(), key=lambda pair: min(n[0].time for n in pair[1].values())
        ):
            if layer.weights is None:
                owners = (owner() for owner in reversed(next(iter(outputs)).way.layers))
                layer.weights = next(filter(None, (weights_of(o) for o in owners if o is not None)), [])
                layer.is_fresh &= all(map(is_as_made, layer.weights or sources))
            if trained := {w: sources[w] for w in layer.weights or sources if w in sources}:
                yield _Suspect(layer, trained, outputs)

    def tell(self, view: View, suspect: _Suspect) -> ModalLayer | None:
        layer, place = suspect.layer, view.place
        if not any(self._training.trains(view, weight) for weight in suspect.trained):
            return None
        passes = [
            Pass(
                place(run.way.start),
                run.is_on,
                run.purpose,
                [place(stack) if stack else None for stack in run.way.calls],
                run.way.is_told,
                suspect.outputs.get(run, []),
            )
            for run in list(layer.passes.values())
        ]
        trained = list(suspect.trained.values()) if layer.weights else []
        is_fresh = layer.is_fresh and all(self._training.is_first(view, each) for each in suspect.trained)
        return ModalLayer(
            layer.effect, place(layer.made), trained, passes, self.is_over, is_fresh, layer.keyword
        )


def _has_rate(layer: Any) -> bool:
    own = vars(layer)
    cell = getattr(own.get("cell"), "__dict__", {})
    rates = (each.get(name) for each in (own, cell) for name in _RATES)
    return any(isinstance(rate, float) and rate > 0 for rate in rates)
