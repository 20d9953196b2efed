"""Watch what is made, updated or frozen from step to step."""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.careers import Careers
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.frameworks.tensorflow.recording.traces import Traces
from tapewright.frameworks.tensorflow.recording.unfreezing import Unfreezing
from tapewright.record.ledger import Ledger
from tapewright.record.lives import Life
from tapewright.record.noticeboard import Noticeboard
from tapewright.record.patches import hooked
from tapewright.record.values import Variable


def install(recorder: Recorder) -> None:
    def described(original: Callable[..., None], node: Variable, variable: Any) -> None:
        original(node, variable)
        if node not in ledger.lives:
            ledger.lives[node] = _life(recorder, weakref.ref(internals.tf_variable(variable)))

    dispatcher = recorder.dispatcher
    ledger, board = Ledger(dispatcher), Noticeboard(dispatcher.reconsider)
    dispatcher.witnesses += [ledger, board, Traces(recorder, board, ledger)]
    recorder.patches.wrap(recorder, "describe_variable", described)


def install_keras(recorder: Recorder, keras: ModuleType) -> None:
    def set_trainable(original: Callable[..., None], variable: Any, value: bool) -> None:
        original(variable, value)
        if not value:
            recorder.dispatcher.guarded(note_frozen, variable)

    def note_frozen(variable: Any) -> None:
        node = getattr(getattr(internals.tf_variable(variable), "handle", None), TAG, None)
        if node in ledger.lives:
            ledger.lives[node].is_frozen = True

    witnesses: dict[type, Any] = {type(each): each for each in recorder.dispatcher.witnesses}
    ledger, board, traces = witnesses[Ledger], witnesses[Noticeboard], witnesses[Traces]
    traces.prints.stateful += (keras.layers.Layer, keras.optimizers.Optimizer)
    Careers(recorder, ledger, keras)
    Unfreezing(recorder, board, ledger, keras)
    if keras.__name__ == "keras" and hasattr(keras, "Variable"):  # its flag is not TensorFlow's
        traces.prints.stateful += (keras.Variable,)
        flag = keras.Variable.trainable
        recorder.patches.replace(keras.Variable, "trainable", flag.setter(hooked(flag.fset, set_trainable)))


def _life(recorder: Recorder, reference: Callable[[], Any]) -> Life:
    def read() -> Any:
        variable = reference()
        if variable is None or not tf.executing_eagerly():
            return None
        with internals.untaped():
            try:
                return np.asarray(internals.read(recorder.muting(variable.value)))
            except (
                tf.errors.OpError,
                AttributeError,
                TypeError,
            ):  # it belongs to a graph, or has no value yet
                return None

    def digest() -> int | None:
        return None if (value := read()) is None else zlib.crc32(value.tobytes())

    def finest_step() -> float | None:
        value = read()
        return float(np.spacing(np.abs(value).min())) if value is not None and value.size else None

    return Life(digest, finest_step)
