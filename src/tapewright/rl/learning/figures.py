"""The figures that an algorithm reports, from inside its compiled losses or from outside them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.rl.runs.table import Row, require_column_name


class Figures:
    def __init__(self) -> None:
        self._values: Row = {}
        self._variables: dict[str, tf.Variable] = {}
        """Of those that graphs write. Each is NaN until then."""
        self._is_rehearsal = False

    def report(self, name: str, values: Any) -> None:
        if name not in self._values:
            self._values[require_column_name(name)] = None
        is_traced = not tf.executing_eagerly()
        # A graph in which a variable is first made is traced twice, so the rehearsal makes them.
        if name not in self._variables and (is_traced or self._is_rehearsal):
            with tf.init_scope():
                self._variables[name] = tf.Variable(math.nan, trainable=False)
        if is_traced:
            self._variables[name].assign(tf.reduce_mean(tf.cast(values, tf.float32)))
        elif not self._is_rehearsal:
            self._values[name] = float(np.mean(values))

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Inside, the data are made up, so only the names count."""
        self._is_rehearsal = True
        try:
            yield
        finally:
            self._is_rehearsal = False

    def state(self) -> Row:
        """The latest of each."""
        written = {name: float(variable.numpy()) for name, variable in self._variables.items()}
        latest = self._values | {name: value for name, value in written.items() if not math.isnan(value)}
        return {
            name: value if value is None or math.isfinite(value) else None for name, value in latest.items()
        }

    def restore(self, state: Row) -> None:
        self._values |= state
