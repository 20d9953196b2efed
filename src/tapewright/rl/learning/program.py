"""Objectives that take their steps one after the other, in one graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from tapewright.rl.common import NotFiniteError, Tensor
from tapewright.rl.learning.objective import Descent


class Program:
    def __init__(self, descents: Sequence[Descent]) -> None:
        self._descents = descents
        self._count = tf.Variable(0, dtype=tf.int64, trainable=False)
        self._graph: Any = None

    @property
    def variables(self) -> list[Any]:
        return [self._count, *(variable for descent in self._descents for variable in descent.variables)]

    def figures(self) -> dict[str, float]:
        return {
            name: value
            for descent in self._descents
            for name, value in zip(descent.names, descent.figures(), strict=True)
        }

    def prepare(
        self, kind: Any, arguments: list[Tensor], fused: bool, traceable: bool
    ) -> Callable[[], Tensor]:
        """A call that updates, and returns what `check` takes.

        The arguments are the learning rate, and then the columns of a batch of this kind.
        """

        def step(rate: Tensor, *columns: Tensor) -> Tensor:
            (self._many if fused else self._one)(kind(*columns), rate)
            return tf.concat([descent.latest for descent in self._descents], axis=0)

        if traceable and self._graph is None:  # a concrete function saves the search for a trace, 1 ms a call
            function = tf.function(step, jit_compile=fused, autograph=False)
            self._graph = function.get_concrete_function(*arguments)
        return partial(self._graph if traceable else step, *arguments)

    def check(self, latest: Tensor) -> None:
        if all(map(math.isfinite, latest.numpy().tolist())):
            return
        culprits = [(name, value) for name, value in self.figures().items() if not math.isfinite(value)]
        name, value = culprits[0] if culprits else ("the gradient's norm", math.inf)
        raise NotFiniteError(
            f"{name} became {'NaN' if math.isnan(value) else 'infinite'} "
            "(is learning_rate too high, or are the rewards or observations huge?)"
        )

    def _one(self, batch: Any, rate: Tensor) -> None:
        count = self._count.assign_add(1)
        for descent in self._descents:
            descent.maybe_step(batch, rate, count)

    def _many(self, batches: Any, rate: Tensor) -> None:
        def step(index: Tensor) -> tuple[Tensor]:
            self._one(type(batches)(*(column[index] for column in batches)), rate)
            return (index + 1,)

        if (count := batches[0].shape[0]) == 1:
            step(0)
        else:
            tf.while_loop(lambda index: index < count, step, (0,))
