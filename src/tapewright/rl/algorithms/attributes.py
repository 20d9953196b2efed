"""Saves what an algorithm keeps in its attributes, so that a subclass resumes without being told how."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tapewright.rl.common import State
from tapewright.rl.networks.network import assign

_PLAIN = (int, float, np.ndarray, np.number, np.bool_, np.random.Generator)


def variables(owner: object) -> dict[str, list[Any]]:
    """Of each attribute that is a variable or a layer."""
    return {
        name: value.variables if isinstance(value, keras.Layer) else [value]
        for name, value in vars(owner).items()
        if isinstance(value, (tf.Variable, keras.Variable, keras.Layer))
    }


def state(owner: object) -> State:
    saved: State = {name: [each.numpy() for each in own] for name, own in variables(owner).items()}
    for name, value in vars(owner).items():
        if _saves_itself(value):
            saved[name] = value.state()
        elif _is_plain(value):
            saved[name] = value
    return saved


def restore(owner: object, saved: State) -> None:
    held = variables(owner)
    for name, value in saved.items():
        if name in held:
            assign(held[name], value)
        elif _saves_itself(own := getattr(owner, name, None)):
            own.restore(value)  # type: ignore[union-attr]
        else:
            vars(owner)[name] = value


def _saves_itself(value: object) -> bool:
    return hasattr(value, "state") and hasattr(value, "restore")


def _is_plain(value: object) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return type(value) in (list, tuple) and all(map(_is_plain, value))
    return isinstance(value, _PLAIN) and getattr(value, "dtype", None) != np.dtype(object)
