"""Record what Keras does around the ops: building layers, freezing, predicting and updating."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import functions, internals, transfers
from tapewright.frameworks.tensorflow.recording.holdings import holdings
from tapewright.frameworks.tensorflow.recording.recorder import Recorder, is_array
from tapewright.record.events import GradientEvent, UpdateEvent
from tapewright.record.patches import hooked
from tapewright.record.values import TOTAL, Value


def install_layers(recorder: Recorder, keras: ModuleType) -> None:
    def built(original: Callable[..., None], layer: Any, *args: Any, **kwargs: Any) -> None:
        original(layer, *args, **kwargs)
        recorder.quietly(recorder.dispatcher.stacks.note_built, layer)

    def note_frozen(layer: Any) -> None:
        here = recorder.here()
        recorder.dispatcher.note_frozen(
            layer, here.stack, {recorder.source(w, here).node for w in layer.weights}
        )

    def set_trainable(original: Callable[..., None], layer: Any, value: bool) -> None:
        recorder.muting(original, layer, value)  # it sets every sublayer in turn
        if not value:
            recorder.quietly(note_frozen, layer)

    for cls in (getattr(keras, "Operation", keras.layers.Layer), keras.metrics.Metric):
        recorder.patches.wrap(cls, "__init__", built)
    trainable = keras.layers.Layer.trainable
    recorder.patches.replace(
        keras.layers.Layer, "trainable", trainable.setter(hooked(trainable.fset, set_trainable))
    )


def install_predict(recorder: Recorder, keras: ModuleType) -> None:
    def escape(model: Any, arguments: list[Any], result: Any) -> None:
        here = recorder.here()
        inputs = [value for value in tf.nest.flatten(arguments) if tf.is_tensor(value) or is_array(value)]
        parents = tuple(recorder.node_of(value, here) for value in (*model.weights, *inputs))
        transfers.add_escape(recorder, parents, result, "predict")

    def predict(original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        thread = recorder.thread
        was_predicting, thread.predicting = thread.predicting, True
        try:
            result = original(model, *args, **kwargs)
        finally:
            thread.predicting = was_predicting
        recorder.quietly(escape, model, [*args[:1], kwargs.get("x")], result)
        return result

    for method in ("predict", "predict_on_batch", "evaluate", "test_on_batch"):
        recorder.patches.wrap(keras.Model, method, predict)


def install_training(recorder: Recorder, keras: ModuleType) -> None:
    def nothing_to_train(model: Any) -> None:
        here, graph = recorder.here(), internals.current_graph()
        untracked = (each.thing for each in holdings(model, recorder.dispatcher.stacks.is_users) if each.gap)
        held = [*model.weights, *untracked]
        weights = Value(TOTAL, tuple(recorder.node_of(w, here) for w in held), here.stack)
        call = GradientEvent(
            recorder.framework, here.stack, weights, [], None, frozen=recorder.dispatcher.frozen()
        )
        if graph is None:
            recorder.dispatcher.gradient(call, lambda: None)
        else:
            functions.hold_for_execution(recorder, graph, [call])

    def train_step(original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(model, *args, **kwargs)
        if not model.trainable_weights:  # Keras 3 then takes no gradient at all
            recorder.quietly(nothing_to_train, model)
        return result

    def record(gradients: list[Any], variables: list[Any]) -> None:
        here, graph = recorder.here(), internals.current_graph()
        if len(gradients) != len(variables) or not all(map(internals.is_variable, variables)):
            return  # the optimizer is about to say so itself
        nodes = [None if gradient is None else recorder.node_of(gradient, here) for gradient in gradients]
        update = UpdateEvent(here.stack, nodes, [recorder.source(variable, here) for variable in variables])
        recorder.dispatcher.show_update(variables)
        if graph is None:
            recorder.dispatcher.update(update)
        else:
            functions.hold_for_execution(recorder, graph, [update])

    def apply(
        original: Callable[..., Any], optimizer: Any, grads: Any, trainable_variables: Any = None
    ) -> Any:
        if trainable_variables is not None:
            trainable_variables = list(trainable_variables)
        if isinstance(grads, list | tuple):
            recorder.quietly(record, list(grads), trainable_variables or internals.built_on(optimizer))
        return recorder.muting(original, optimizer, grads, trainable_variables)

    def apply_gradients(
        original: Callable[..., Any], optimizer: Any, grads_and_vars: Any, *args: Any, **kwargs: Any
    ) -> Any:
        pairs = list(grads_and_vars)
        if all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
            recorder.quietly(record, [pair[0] for pair in pairs], [pair[1] for pair in pairs])
        return recorder.muting(original, optimizer, pairs, *args, **kwargs)

    def drives(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        recorder.quietly(lambda: recorder.dispatcher.note_driver(recorder.here().stack))
        return original(*args, **kwargs)

    for method in ("fit", "train_on_batch"):
        recorder.patches.wrap(keras.Model, method, drives)
    if keras.__name__ == "keras":
        recorder.patches.wrap(keras.Model, "train_step", train_step)
    for owner, method in internals.optimizer_updates(keras):
        recorder.patches.wrap(owner, method, apply if method == "apply" else apply_gradients)
