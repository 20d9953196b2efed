"""A few inputs and what a network made of them, stored beside its weights.

Weights fit any network of the same shapes. These show whether it is still the network that they were for.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State
from tapewright.rl.networks.network import Network

_TOLERANCE = 0.01
"""Of an output's size. Another processor rounds in another way."""

Function = Callable[..., Array]


def take(network: Network, function: Function, inputs: list[Array]) -> State | None:
    """None for a network that gives something else each time."""
    outputs, again = _run(network, function, inputs, times=2)
    return {"inputs": inputs, "outputs": outputs} if _agree(outputs, again) else None


def check(network: Network, function: Function, witness: State | None) -> None:
    if witness and not _agree(witness["outputs"], *_run(network, function, witness["inputs"], times=1)):
        raise UsageError(
            f"with the saved weights, this {network.name} network gives other outputs than it gave in "
            "training: give the network that the run was trained with, as it was then"
        )


def _run(network: Network, function: Function, inputs: list[Array], times: int) -> list[Array]:
    """The states of its random layers are put back, so that looking does not change the run."""
    weights = set(map(id, network.weights))
    states = [(variable, variable.numpy()) for variable in network.variables if id(variable) not in weights]
    outputs = [np.array(function(*inputs)) for _ in range(times)]
    for variable, state in states:
        variable.assign(state)
    return outputs


def _agree(expected: Array, actual: Array) -> bool:
    size = np.abs(expected).max(axis=0)
    margin = _TOLERANCE * (size + _TOLERANCE * size.max()) + 1e-6
    return expected.shape == actual.shape and bool((np.abs(actual - expected) <= margin).all())
