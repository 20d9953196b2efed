"""Takes training out of a program's hands, so that two versions of it can be compared step by step.

Every weight starts a little off its initial value, and every gradient is made up. Neither depends on what
the program computes, so its own updates move the weights along one path, whether its gradients flow or not.
"""

from __future__ import annotations

import inspect
import math
import sys
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import functions, internals
from tapewright.frameworks.tensorflow.trials import probe
from tapewright.record.patches import Patches
from tapewright.record.positions import Stack
from tapewright.record.stacks import Stacks

_FIRST_GRADIENT = "_tapewright_steered"
_SHIFT, _SLOPE = 0.1, 0.3
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # its multiples never fall into a pattern
_LOSSES_IN_A_RUN = 256


class Steering(Patches):
    def __init__(
        self, stacks: Stacks, before_step: Callable[[Stack], None], is_unmoved: Callable[[Stack], bool]
    ) -> None:
        """`before_step` is called before each eager gradient, and each run of a graph that takes some."""
        super().__init__()
        self._stacks, self._before_step, self._is_unmoved = stacks, before_step, is_unmoved
        self._shapes: Counter[tuple[int, ...]] = Counter()
        self._losses: list[float] = []
        self._log: Any = None

    def __enter__(self) -> Steering:
        for method in ("gradient", "jacobian", "batch_jacobian"):
            self.wrap(tf.GradientTape, method, self._from_tape)
        self.wrap(tf, "gradients", self._symbolic)
        self.wrap(*internals.FUNCTION_CALLED, self._called)
        self.wrap(*internals.PY_FUNCTION_RUNS, _traced_like_a_thread)
        functions.on_conversion(self, partial(functions.note_origins, self._stacks))
        self.enter_context(tf.variable_creator_scope(self._create))
        return self

    def losses(self) -> list[float]:
        """The targets of the gradient calls since this was last asked, each summed."""
        losses, self._losses = self._losses, []
        return losses

    def _create(self, create: Callable[..., Any], **options: Any) -> Any:
        initial, dtype = options.get("initial_value"), options.get("dtype")
        is_restored = "Checkpoint" in type(initial).__name__
        is_weight = initial is not None and options.get("trainable") is not False
        if not is_weight or is_restored or self._is_unmoved(self._stacks.here().stack):
            return create(**options)

        def moved() -> Any:
            return self._moved(tf.convert_to_tensor(initial() if callable(initial) else initial, dtype))

        return create(**options | {"initial_value": moved})

    def _moved(self, value: Any) -> Any:
        """Zeros and ones hide mistakes, such as one entry taken for another. Signs are kept."""
        if not value.dtype.is_floating or not value.shape.is_fully_defined():
            return value
        shape = tuple(value.shape)
        self._shapes[shape] += 1
        noise = np.random.default_rng([self._shapes[shape], *shape]).uniform(-_SHIFT, _SHIFT, shape)
        return value + tf.cast(noise, value.dtype) * tf.where(tf.equal(value, 0), tf.ones_like(value), value)

    def _from_tape(self, original: Callable[..., Any], tape: Any, *args: Any, **kwargs: Any) -> Any:
        given = inspect.signature(original).bind(tape, *args, **kwargs).arguments
        sources = given.get("sources", given.get("source"))
        return self._take(original.__name__, given["target"], sources, given.get("output_gradients"))

    def _symbolic(self, _: Any, ys: Any, xs: Any, grad_ys: Any = None, *__: Any, **___: Any) -> Any:
        return self._take("gradient", ys, tf.nest.flatten(xs), grad_ys)

    def _take(self, kind: str, target: Any, sources: Any, weights: Any) -> Any:
        self._step(self._stacks.here().stack)
        with internals.untaped():
            self._note(probe.total(target))
            for weight in (each for each in tf.nest.flatten(weights) if each is not None):
                self._note(probe.total(weight))  # they are as much a part of what is minimised
            flat = map(tf.convert_to_tensor, tf.nest.flatten(sources))
            made_up = [_made_up(kind, target, source, index) for index, source in enumerate(flat)]
        return tf.nest.pack_sequence_as(sources, made_up)

    def _called(self, original: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
        if (stack := getattr(function.graph, _FIRST_GRADIENT, None)) is None:
            return original(function, *args, **kwargs)
        self._step(stack)
        results = original(function, *args, **kwargs)
        if tf.executing_eagerly():
            count, *losses = self._log.numpy().tolist()
            self._losses += losses[: int(count)][::-1]
            self._log.assign(tf.zeros_like(self._log))
        return results

    def _step(self, stack: Stack) -> None:
        if (graph := internals.current_graph()) is None:
            self._before_step(stack)
        elif not hasattr(function := functions.enclosing_function(graph), _FIRST_GRADIENT):
            setattr(function, _FIRST_GRADIENT, stack)

    def _note(self, loss: Any) -> None:
        """A graph writes to a variable, since XLA can call no Python: how many, then the latest first."""
        if tf.executing_eagerly():
            self._losses.append(float(loss))
            return
        if self._log is None:
            with tf.init_scope():
                zeros = tf.zeros(1 + _LOSSES_IN_A_RUN, tf.float64)
                self._log = internals.PlainVariable(zeros, trainable=False)
        self._log.assign(tf.concat([self._log[:1] + 1, [loss], self._log[1:-1]], axis=0))


def _traced_like_a_thread(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A graph calls a `py_function` in a thread that Python did not start, and so does not trace."""
    sys.settrace(threading.gettrace())
    return original(*args, **kwargs)


def _made_up(kind: str, target: Any, source: Any, index: int) -> Any:
    shape, known = tf.shape(source), source.shape
    if kind != "gradient":
        target, shared = tf.convert_to_tensor(target), int(kind == "batch_jacobian")
        shape, known = tf.concat([tf.shape(target), shape[shared:]], 0), target.shape + known[shared:]
    angles = tf.cast(tf.range(tf.reduce_prod(shape)), tf.float32) * _GOLDEN_ANGLE + (1.0 + index)
    dtype = source.dtype if source.dtype.is_floating or source.dtype.is_complex else tf.float32
    return tf.ensure_shape(tf.cast(tf.reshape(_SLOPE * tf.sin(angles), shape), dtype), known)
