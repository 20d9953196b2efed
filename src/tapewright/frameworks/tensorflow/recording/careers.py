"""Note where each of Keras's optimizers is made, and what it is first given to train."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.record.ledger import Ledger
from tapewright.record.lives import Career
from tapewright.record.values import Variable

_KERAS = ("keras.", "tf_keras.")
_LEGACY_SETTINGS = "_hyper"
ITERATIONS = "_iterations"


class Careers:
    def __init__(self, recorder: Recorder, ledger: Ledger, keras: ModuleType) -> None:
        self._recorder, self._ledger = recorder, ledger
        self._careers: weakref.WeakKeyDictionary[Any, Career] = weakref.WeakKeyDictionary()
        self._unused: set[int] = set()
        for owner, method in internals.optimizer_updates(keras):
            if "LossScale" not in owner.__name__:
                recorder.patches.wrap(owner, "__init__", self._made)
            recorder.patches.wrap(owner, method, self._apply if method == "apply" else self._apply_pairs)
        recorder.patches.wrap(keras.Model, "fit", self._fit)
        recorder.patches.wrap(keras.callbacks.LearningRateScheduler, "on_epoch_begin", self._schedule)

    def _made(self, original: Callable[..., None], optimizer: Any, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        self._recorder.quietly(self._begin, optimizer)

    def _begin(self, optimizer: Any) -> None:
        career = self._careers[optimizer] = Career(self._recorder.here().stack)
        self._ledger.latest_optimizers[career.made] = career
        self._unused.add(id(optimizer))
        weakref.finalize(optimizer, self._unused.discard, id(optimizer)).atexit = False

    def _apply(
        self, original: Callable[..., Any], optimizer: Any, grads: Any, trainable_variables: Any = None
    ) -> Any:
        if self._is_unused(optimizer):
            trainable_variables = None if trainable_variables is None else list(trainable_variables)
            self._recorder.quietly(
                self._employ, optimizer, trainable_variables or internals.built_on(optimizer)
            )
        return original(optimizer, grads, trainable_variables)

    def _apply_pairs(
        self, original: Callable[..., Any], optimizer: Any, grads_and_vars: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if self._is_unused(optimizer):
            grads_and_vars = list(grads_and_vars)
            variables = [pair[-1] for pair in grads_and_vars if isinstance(pair, list | tuple) and pair]
            self._recorder.quietly(self._employ, optimizer, variables)
        return original(optimizer, grads_and_vars, *args, **kwargs)

    def _is_unused(self, optimizer: Any) -> bool:
        return id(_inner(optimizer)) in self._unused if self._unused else False

    def _employ(self, wrapper: Any, variables: list[Any]) -> None:
        optimizer, recorder = _inner(wrapper), self._recorder
        career, here, reference = self._careers[optimizer], recorder.here(), weakref.ref(optimizer)
        self._unused.discard(id(optimizer))
        last_rate: float | None = None

        def rate() -> float | None:
            """It outlasts the optimizer."""
            nonlocal last_rate
            if (alive := reference()) is not None:
                last_rate = recorder.muting(_number, _rate_setting(alive))
            return last_rate

        career.rate, career.first_rate = rate, rate()
        if internals.is_variable(setting := _rate_setting(optimizer)):
            node = recorder.source(setting, here).node
            career.rate_variable = node if isinstance(node, Variable) else None
        career.rate_at = _stock_schedule(recorder, setting)
        is_resumed = bool(_number(vars(optimizer).get(ITERATIONS)))
        career.has_state = _has_state(optimizer) and not is_resumed
        nodes = [recorder.source(each, here).node for each in variables if internals.is_variable(each)]
        with recorder.dispatcher.lock:
            self._ledger.updates.employ(career, [node for node in nodes if isinstance(node, Variable)])

    def _fit(self, original: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
        history = original(model, *args, **kwargs)
        optimizer = getattr(model, "optimizer", None)
        if optimizer is not None and (career := self._careers.get(_inner(optimizer))):
            career.epochs += len(getattr(history, "epoch", ()))
        return history

    def _schedule(self, original: Callable[..., Any], callback: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(callback, *args, **kwargs)
        career, code = (
            self._careers.get(_inner(callback.model.optimizer)),
            getattr(callback.schedule, "__code__", None),
        )
        if career and code and not career.scheduled_at:
            career.scheduled_at = self._recorder.quietly(self._recorder.dispatcher.stacks.end_of, code)
        return result


def _inner(optimizer: Any) -> Any:
    return optimizer.inner_optimizer if "LossScale" in type(optimizer).__name__ else optimizer


def _rate_setting(optimizer: Any) -> Any:
    legacy = vars(optimizer).get(_LEGACY_SETTINGS)
    return legacy.get("learning_rate") if legacy else internals.learning_rate_setting(optimizer)


def _number(setting: Any) -> float | None:
    """None for a schedule or a function, which must not be run an extra time."""
    if not internals.is_variable(setting):
        return float(setting) if isinstance(setting, int | float) else None
    with tf.init_scope(), internals.untaped():
        return float(internals.tf_variable(setting).numpy()) if tf.executing_eagerly() else None


def _stock_schedule(recorder: Recorder, setting: Any) -> Callable[[int], float] | None:
    """A copy of one that Keras computes from plain numbers, so that none of the program's code runs."""
    kind = type(setting)
    if not kind.__module__.startswith(_KERAS) or not hasattr(kind, "from_config"):
        return None
    config = setting.get_config()
    if not all(isinstance(each, int | float | str | None) for each in config.values()):
        return None
    return lambda step: float(recorder.muting(lambda: kind.from_config(config)(step).numpy()))


def _has_state(optimizer: Any) -> bool:
    """Of Keras's own, only plain SGD at a fixed rate has none. Of a program's own, that is not known."""
    if hasattr(_rate_setting(optimizer), "get_config"):
        return True
    stock = next(cls for cls in type(optimizer).__mro__ if cls.__module__.startswith(_KERAS))
    if stock.__name__ == "SGD":
        return bool(_number(vars(optimizer).get("momentum", vars(optimizer).get("_momentum"))))
    return "Optimizer" not in stock.__name__
