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
        self.names = [name for descent in descents for name in descent.names]
        self.variables = [self._count, *(variable for descent in descents for variable in descent.variables)]

    def figures(self) -> Tensor:
        return tf.concat([descent.figures for descent in self._descents], axis=0)

    def prepare(
        self, kind: Any, arguments: list[Tensor], fused: bool, traceable: bool
    ) -> Callable[[], Tensor]:
        """A call that updates and returns the figures.

        The arguments are the learning rate, and then the columns of a batch of this kind.
        """

        def step(rate: Tensor, *columns: Tensor) -> Tensor:
            (self._many if fused else self._one)(kind(*columns), rate)
            return self.figures()

        if traceable and self._graph is None:  # a concrete function saves the search for a trace, 1 ms a call
            function = tf.function(step, jit_compile=fused, autograph=False)
            self._graph = function.get_concrete_function(*arguments)
        return partial(self._graph if traceable else step, *arguments)

    def check(self, figures: Tensor) -> None:
        for name, value in zip(self.names, figures.numpy().tolist(), strict=True):
            if not math.isfinite(value):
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
