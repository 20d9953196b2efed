"""Record where logits or probabilities are expected."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from functools import partial
from types import FrameType, ModuleType
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow import intakes
from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.graph.facts.logits import Seen, Taker
from tapewright.record.imports import AfterImport
from tapewright.record.intakes import Intakes, Note, seen_in
from tapewright.record.positions import Stack
from tapewright.record.values import Value

# Private names of TensorFlow, Keras and TensorFlow Probability.
_OPS = "tensorflow.python.ops."
_DRAWS = {"gen_random_ops": "multinomial", "gen_stateless_random_ops": "stateless_multinomial"}
_SOFTMAXES = ("softmax", "log_softmax")
_BACKENDS = ("{}.src.backend.tensorflow.ops.nn", "{}.src.backend.tensorflow.nn", "{}.src.backend")
_DISTRIBUTIONS = "tensorflow_probability.python.distributions.distribution"
_KERAS_LOGITS = "_keras_logits"

_LINEAR = ("BiasAdd", "MatMul")
_ACTIVATIONS = ("Softmax", "Sigmoid")
_KEEPS_PROBABILITIES = ("Identity", "Reshape", "Squeeze", "ExpandDims", "StridedSlice")


def install(recorder: Recorder) -> None:
    witness = Intakes(recorder.dispatcher, intakes.is_called_by_keras)
    recorder.dispatcher.witnesses.append(witness)

    def sigmoid_loss(result: Any, labels: Any = None, logits: Any = None, *_: Any, **__: Any) -> None:
        if (given := _value(logits)) and (loss := _value(result)):
            witness.note_loss(loss, Note(Taker.LOSS, True, given, loss.stack, labels=_labels(labels, loss)))

    def draw(result: Any, logits: Any, *_: Any, **__: Any) -> None:
        if (drawn := _value(result)) and drawn.parents and drawn.parents[0].op not in _LINEAR:
            note = Note(Taker.DRAW, True, drawn.parents[0], drawn.stack)
            witness.note_aside(note, partial(_seen, logits))

    def softmax(result: Any, *_: Any, **__: Any) -> None:
        """One that is on a tape shows in the graph."""
        if (second := _value(result)) and not second.tapes and _follows_a_softmax(second):
            note = Note(Taker.ACTIVATION, True, second.parents[0], _written(second))
            witness.note_aside(note, lambda: None)

    def distribution(_: None, made: Any, *__: Any, parameters: Any = None, **___: Any) -> None:
        for name in ("logits", "probs") if isinstance(parameters, dict) else ():
            if given := _value(parameters.get(name)):
                note = Note(Taker.DISTRIBUTION, name == "logits", given, recorder.here().stack)
                note.normalises = intakes.normalises(type(made).__name__)
                witness.note_aside(note, partial(_seen, parameters[name]))

    def hook_distributions(module: ModuleType) -> None:
        _after(recorder, module.Distribution, "__init__", distribution)

    _after(recorder, sys.modules[_OPS + "nn_impl"], "sigmoid_cross_entropy_with_logits", sigmoid_loss)
    _after(recorder, tf.nn, "weighted_cross_entropy_with_logits", sigmoid_loss)
    for module, name in _DRAWS.items():
        _after(recorder, sys.modules[_OPS + module], name, draw)
    for name in _SOFTMAXES:
        _after(recorder, sys.modules[_OPS + "gen_nn_ops"], name, softmax)
    waiting = {_DISTRIBUTIONS: partial(recorder.dispatcher.guarded, hook_distributions)}
    recorder.patches.enter_context(AfterImport(waiting))


def install_keras(recorder: Recorder, keras: ModuleType) -> None:
    witness = next((each for each in recorder.dispatcher.witnesses if isinstance(each, Intakes)), None)
    modules = (sys.modules.get(name.format(keras.__name__)) for name in _BACKENDS)
    backend = next((module for module in modules if hasattr(module, intakes.CROSS_ENTROPIES[0])), None)
    if witness is None or backend is None:
        raise RuntimeError("its cross-entropies were not found")
    made: weakref.WeakKeyDictionary[Any, Stack] = weakref.WeakKeyDictionary()

    def note_made(_: None, loss: Any, *__: Any, **___: Any) -> None:
        if "Crossentropy" in type(loss).__name__ and type(loss).__module__.startswith(keras.__name__):
            made[loss] = recorder.here().stack

    def cross_entropy(
        name: str, result: Any, target: Any, output: Any, from_logits: Any = False, *_: Any, **__: Any
    ) -> None:
        given, loss, is_binary = _value(output), _value(result), name.startswith("binary")
        if given is None or loss is None:
            return
        behind = _logits_behind(output, given, "Sigmoid" if is_binary else "Softmax")
        is_plain = (behind or given).op in (_LINEAR if behind or from_logits is True else _ACTIVATIONS)
        if is_plain and not is_binary:  # as on nearly every step. A binary one still has labels to judge
            return
        if behind:
            written = _written(given)
            note = Note(Taker.ACTIVATION, True, behind, written, skipped=written)
        else:
            note = Note(Taker.SWITCHED_LOSS, from_logits is True, given, loss.stack)
            note.setting = None if is_plain else made.get(_running_loss(keras.losses.Loss) or keras)
        note.labels = _value(target) if is_binary else None
        note.normalises = not is_binary and intakes.normalises(name)
        witness.note_loss(loss, note)

    _after(recorder, keras.losses.Loss, "__init__", note_made)
    for name in intakes.CROSS_ENTROPIES:
        _after(recorder, backend, name, partial(cross_entropy, name))


def _after(recorder: Recorder, owner: Any, name: str, note: Callable[..., None]) -> None:
    """`note` gets the result of each call, and then its arguments."""

    def called(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        recorder.quietly(lambda: note(result, *args, **kwargs))
        return result

    recorder.patches.wrap(owner, name, called)


def _value(tensor: Any) -> Value | None:
    value = getattr(tensor, TAG, None)
    return value if isinstance(value, Value) else None


def _logits_behind(output: Any, given: Value, activation: str) -> Value | None:
    """Keras takes these in place of the output, whatever `from_logits` says."""
    if kept := _value(getattr(output, _KERAS_LOGITS, None)):
        return kept
    return given.parents[0] if given.body is not None and given.op == activation else None


def _labels(labels: Any, loss: Value) -> Value | None:
    """An array becomes a tensor inside the loss, which is `(max(x, 0) - x * labels) + ...`."""
    if known := _value(labels):
        return known
    steps = (each for part in loss.parents if part.op == "Sub" for each in part.parents)
    return next((step.parents[1] for step in steps if step.op == "Mul"), None)


def _written(activation: Value) -> Stack:
    layer = activation.layer
    return layer.built if layer and layer.built else activation.stack


def _follows_a_softmax(value: Value) -> bool:
    while value.parents and value.parents[0].op in _KEEPS_PROBABILITIES:
        value = value.parents[0]
    return bool(value.parents) and value.parents[0].op in ("Softmax", "call")


def _running_loss(kind: type) -> object | None:
    """The innermost loss object on the stack."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not (frame.f_code.co_name == "__call__" and isinstance(frame.f_locals.get("self"), kind)):
        frame = frame.f_back
    return frame and frame.f_locals["self"]


def _seen(tensor: Any) -> Seen | None:
    return seen_in(internals.read(tensor)) if type(tensor) is internals.EagerTensor else None
