"""Notice a `fit` that reuses a step which was traced while other layers were trainable."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.graph.facts.traces import FrozenValue
from tapewright.record.ledger import Ledger
from tapewright.record.noticeboard import Noticeboard
from tapewright.record.patches import hooked
from tapewright.record.positions import Stack
from tapewright.record.values import Value, Variable


class Unfreezing:
    def __init__(self, recorder: Recorder, board: Noticeboard, ledger: Ledger, keras: ModuleType) -> None:
        self._recorder, self._board, self._ledger = recorder, board, ledger
        self._traced: weakref.WeakKeyDictionary[Any, set[Value]] = weakref.WeakKeyDictionary()
        """For each model that has been fitted since it was compiled: what it trains."""
        self._set_at: weakref.WeakKeyDictionary[Value, Stack] = weakref.WeakKeyDictionary()
        flag = keras.layers.Layer.trainable
        recorder.patches.replace(keras.layers.Layer, "trainable", flag.setter(hooked(flag.fset, self._set)))
        recorder.patches.wrap(keras.Model, "compile", self._compile)
        recorder.patches.wrap(keras.Model, "fit", self._fit)

    def _set(self, original: Callable[..., None], layer: Any, value: bool) -> None:
        original(layer, value)
        if self._traced:
            self._recorder.quietly(self._note_set, layer)

    def _note_set(self, layer: Any) -> None:
        nodes = self._nodes(layer.trainable_weights + layer.non_trainable_weights) if layer.built else ()
        self._set_at.update(dict.fromkeys(nodes, self._recorder.here().stack))

    def _compile(self, original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        self._traced.pop(model, None)
        return original(model, *args, **kwargs)

    def _fit(self, original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        step = getattr(model, "train_function", None)
        history = original(model, *args, **kwargs)
        self._recorder.quietly(self._compare, model, step)
        return history

    def _compare(self, model: Any, step: Any) -> None:
        if not model.built or model.run_eagerly:
            return
        trainable = self._nodes(model.trainable_weights)
        if step is not model.train_function or model not in self._traced:
            self._traced[model] = trainable
            return
        traced, lives = self._traced[model], self._ledger.lives
        # Two networks that take turns rely on each step keeping the flags that it was traced with.
        thawed = [v for v in trainable - traced if isinstance(v, Variable) and not lives[v].updated_at]
        frozen = traced - trainable if trainable else set()
        stacks = [self._set_at[variable] for variable in (*thawed, *frozen) if variable in self._set_at]
        if stacks:
            place = self._recorder.dispatcher.syntax.place(stacks[0]).statement
            values = ("False", "True") if thawed else ("True", "False")
            with self._recorder.dispatcher.lock:
                self._board.post(place.node, FrozenValue("trainable", None, place, values, is_structure=True))

    def _nodes(self, variables: list[Any]) -> set[Value]:
        here = self._recorder.here()
        return {self._recorder.source(variable, here).node for variable in variables}
