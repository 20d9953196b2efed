"""Take the gradients of a loss that is given as a function, for the assertions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def differentiable(loss: Callable[[], Any], known: list[Any]) -> Callable[[list[Any]], list[Any]]:
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([source.value if hasattr(source, "path") else source for source in known])
        value = loss()
    return lambda sources: [
        None if gradient is None else tf.convert_to_tensor(gradient)
        for gradient in tape.gradient(value, sources)
    ]
