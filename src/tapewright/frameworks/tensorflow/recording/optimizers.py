"""What an optimizer's state shows, from outside, of the gradients that it was given."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals

_ROUNDING = 3e-7
_CLEAR_MOVE = 10_000  # in units of the last place


class Witness:
    """With no gradient, momentum only decays; and with no momentum, the variables stand still."""

    def __init__(self, optimizer: Any, variables: list[Any]) -> None:
        self._optimizer, self._variables = optimizer, variables

    def always_moves(self) -> bool:
        """False where a schedule, accumulation or loss scaling may skip a step, or rounding swallow it."""
        optimizer = self._optimizer
        if hasattr(optimizer, "inner_optimizer") or getattr(optimizer, "gradient_accumulation_steps", None):
            return False
        rate = internals.learning_rate_setting(optimizer)
        with tf.init_scope():
            if not tf.executing_eagerly() or not internals.is_variable(rate) or float(rate.numpy()) < 1e-6:
                return False
            values = (np.abs(variable.numpy()) for variable in reversed(self._variables))
            return any(value.size and 100 * np.spacing(value.min()) < rate.numpy() for value in values)

    def state(self, *, whole: bool) -> list[Any]:
        """If not `whole`, only that of the last variable, which is usually a small bias."""
        held = internals.momentum(self._optimizer)[0] or self._variables
        with internals.untaped():
            return [each.numpy() for each in held[0 if whole else -1 :]]

    def had_no_gradient(self, before: list[Any], after: list[Any]) -> bool:
        slots, decay = internals.momentum(self._optimizer)
        pairs = zip(before, after, strict=True)
        if slots:
            return all(np.allclose(new, old * decay, rtol=_ROUNDING, atol=1e-36) for old, new in pairs)
        return all(np.array_equal(old, new) for old, new in pairs)

    def had_clear_gradient(self, before: list[Any], after: list[Any]) -> bool:
        """Variables also stand still once their steps round to nothing, but they slow down before that."""
        pairs = zip(before, after, strict=True)
        moves = (np.abs(new - old) > _CLEAR_MOVE * np.spacing(np.abs(old)) for old, new in pairs)
        return bool(internals.momentum(self._optimizer)[0]) or any(map(np.any, moves))
