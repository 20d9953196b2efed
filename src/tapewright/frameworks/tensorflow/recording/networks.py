"""The names under which the user's code holds the networks that some variables belong to."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import tensorflow as tf

from tapewright.findings.shares import Layer
from tapewright.frameworks.tensorflow.recording import internals
from tapewright.record.stacks import Stacks

_DEEPEST = 2


def layers_of(variables: list[Any], stacks: Stacks) -> list[Layer]:
    """A variable belongs to the smallest model that holds it, or else to the smallest layer."""
    owners: dict[int, tuple[tuple[bool, int], str]] = {}
    for name, holder in _holders(stacks):
        held = [holder] if internals.is_variable(holder) else holder.variables
        rank = not hasattr(type(holder), "fit"), len(held)
        for variable in held:
            key = id(internals.tf_variable(variable))
            if key not in owners or rank < owners[key][0]:
                owners[key] = rank, name.removeprefix("self.")
    networks = [owners.get(id(internals.tf_variable(each)), (None, "other"))[1] for each in variables]
    return [
        Layer(network, _layer_name(each) or network)
        for network, each in zip(networks, variables, strict=True)
    ]


def _layer_name(variable: Any) -> str:
    path = str(getattr(variable, "path", None) or variable.name)
    return path.split("/")[-2] if "/" in path else ""


def _holders(stacks: Stacks) -> Iterator[tuple[str, Any]]:
    """Outer names come first, since `actor` says more than a helper's `model`."""
    keras = [sys.modules[name] for name in ("keras", "tf_keras") if name in sys.modules]
    kinds = (tf.Module, tf.Variable, *(each.layers.Layer for each in keras))
    frames = list(stacks.users_frames())[::-1]
    pending = [(*pair, 0) for frame in frames for pair in (frame.f_globals | frame.f_locals).items()]
    for name, value, depth in pending:
        if name.startswith("_") or "._" in name:
            continue
        if issubclass(type(value), kinds) and name != "self":
            yield name, value
        methods = (each for each in vars(type(value)).values() if type(each) is FunctionType)
        if depth < _DEEPEST and any(stacks.is_users(each.__code__.co_filename) for each in methods):
            pending += [
                (f"{name}.{key}", each, depth + 1) for key, each in getattr(value, "__dict__", {}).items()
            ]
