"""Notice a `fit` that goes on with a step which was traced while other layers were trainable."""

from __future__ import annotations

import ast
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording.careers import ITERATIONS
from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.graph.facts.traces import FrozenValue
from tapewright.record.ledger import Ledger
from tapewright.record.noticeboard import Noticeboard
from tapewright.record.patches import hooked
from tapewright.record.values import Value, Variable
from tapewright.source.places import Place, last_name


@dataclass
class _Fitting:
    """Of one compiled model."""

    trained: set[Value] | None = None
    """What was trainable when its step was traced."""
    steps: int = 0
    """Its optimizer's count when `fit` began, or when a flag was last set during it."""
    is_running: bool = False


class Unfreezing:
    def __init__(self, recorder: Recorder, board: Noticeboard, ledger: Ledger, keras: ModuleType) -> None:
        self._recorder, self._board, self._ledger = recorder, board, ledger
        self._fittings: weakref.WeakKeyDictionary[Any, _Fitting] = weakref.WeakKeyDictionary()
        self._set_at: weakref.WeakKeyDictionary[Value, Place] = weakref.WeakKeyDictionary()
        flag = keras.layers.Layer.trainable
        recorder.patches.replace(keras.layers.Layer, "trainable", flag.setter(hooked(flag.fset, self._set)))
        recorder.patches.wrap(keras.Model, "compile", self._compile)
        recorder.patches.wrap(keras.Model, "fit", self._fit)

    def _set(self, original: Callable[..., None], layer: Any, value: bool) -> None:
        if self._fittings and tf.executing_eagerly():
            self._recorder.quietly(self._before_set, layer)
        original(layer, value)

    def _before_set(self, layer: Any) -> None:
        place = self._recorder.dispatcher.syntax.place(self._recorder.here().stack).statement
        if not layer.built or not _sets_the_flag(place.node):
            return  # Keras 2 sets the flags itself, to what they were at `compile`
        self._set_at.update(dict.fromkeys(self._nodes(layer.weights), place))
        for model, fitting in list(self._fittings.items()):
            if fitting.is_running:  # a callback
                self._compare(model, fitting)

    def _compile(self, original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        self._fittings.pop(model, None)
        return original(model, *args, **kwargs)

    def _fit(self, original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        fitting = self._recorder.quietly(self._begin, model)
        if fitting is None:
            return original(model, *args, **kwargs)
        try:
            history = original(model, *args, **kwargs)
        finally:
            fitting.is_running = False
        self._recorder.quietly(self._compare, model, fitting)
        return history

    def _begin(self, model: Any) -> _Fitting | None:
        if getattr(model, "run_eagerly", True) or tf.config.functions_run_eagerly():
            return None
        if getattr(model, "train_function", None) is None:
            self._fittings.pop(model, None)
        fitting = self._fittings.setdefault(model, _Fitting())
        fitting.steps, fitting.is_running = _steps(model), True
        return fitting

    def _compare(self, model: Any, fitting: _Fitting) -> None:
        """The flags as they have stood for the latest steps, with those of the first."""
        earlier, fitting.steps = fitting.steps, _steps(model)
        if fitting.steps == earlier or not model.built:
            return
        trainable, lives = self._nodes(model.trainable_weights), self._ledger.lives
        fitting.trained = trainable if fitting.trained is None else fitting.trained
        # Two networks that take turns rely on each step keeping the flags that it was traced with.
        thawed = [
            v for v in trainable - fitting.trained if isinstance(v, Variable) and not lives[v].updated_at
        ]
        frozen = fitting.trained - trainable if trainable else set()
        places = [self._set_at[variable] for variable in (*thawed, *frozen) if variable in self._set_at]
        if places:
            place = min(places, key=lambda each: each.node.lineno)
            values = ("False", "True") if thawed else ("True", "False")
            with self._recorder.dispatcher.lock:
                self._board.post(place.node, FrozenValue("trainable", None, place, values, is_structure=True))

    def _nodes(self, variables: list[Any]) -> set[Value]:
        here = self._recorder.here()
        return {self._recorder.source(variable, here).node for variable in variables}


def _sets_the_flag(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Assign) and "trainable" in map(last_name, statement.targets)


def _steps(model: Any) -> int:
    """Keras 2's older optimizers make their counter when it is first asked for, so this asks for none."""
    optimizer = getattr(model, "optimizer", None)
    count = getattr(getattr(optimizer, "inner_optimizer", optimizer), ITERATIONS, None)
    return int(count.numpy()) if count is not None and tf.executing_eagerly() else 0
