"""Gymnasium's spaces: checking and batching their values, and storing them as JSON."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Space
from gymnasium.vector.utils import concatenate, create_empty_array

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State

MOST_ENTRIES = 2**24
"""In one observation, and among the choices of one action."""


def stack(space: Space[Any], observations: list[Any]) -> Any:
    """An environment's raw observations as a batch, the way a Gymnasium vector gives them."""
    if isinstance(space, spaces.Box) and (stacked := np.array(observations)).shape[1:] == space.shape:
        return stacked.astype(space.dtype, casting="same_kind", copy=False)
    empty: Any = create_empty_array(space, len(observations))
    return concatenate(space, observations, empty)


def as_batch(space: Space[Any], observation: Any) -> Any:
    """One raw observation as a batch of one, checked against its space."""
    parts = leaf_values(space, _finite(space, conform(space, observation), observation))
    return nested(space, (part[None] for part in parts))


def batch_of(space: Space[Any], observations: Any) -> Any:
    """Likewise for a list of observations, or for a batch as a Gymnasium vector gives it."""
    is_vectors = isinstance(space, spaces.Tuple) and isinstance(observations, tuple)
    if isinstance(observations, dict | np.ndarray) or is_vectors:
        first = observations
        while isinstance(first, dict | tuple) and first:
            first = next(iter(first.values())) if isinstance(first, dict) else first[0]
        count = np.shape(first)[:1] or (1,)
        return _finite(space, conform(space, observations, batch=count), observations)
    if not isinstance(observations, list | tuple) or not observations:
        raise UsageError(f"expected a list or a batch of observations, got {shown(observations)}")
    return _finite(space, stack(space, [conform(space, each) for each in observations]), observations)


def _finite(space: Space[Any], conformed: Any, given: Any) -> Any:
    if not all(np.isfinite(part).all() for part in leaf_values(space, conformed)):
        raise UsageError(f"expected an observation of finite numbers, got {shown(given)}")
    return conformed


def conform(
    space: Space[Any], value: Any, giver: str = "", batch: tuple[int, ...] = (), name: str = ""
) -> Any:
    """A copy of an observation, or of a batch of them, in the types of its space.

    Raises UsageError if something would be lost. A Box's bounds do not count: nothing is clipped to them.
    """

    def refusal(expected: str, got: str) -> UsageError:
        source = f" from the environment's {giver}" if giver else ""
        return UsageError(f"expected an observation{name} {expected}{source}, got {got}")

    if isinstance(space, spaces.Dict | spaces.Tuple):
        try:
            given = {key: value[key] for key, _ in parts_of(space)}
        except (LookupError, TypeError):
            raise refusal(f"in {space}", shown(value)) from None
        parts = {
            key: conform(part, given[key], giver, batch, f"{name}[{key!r}]") for key, part in parts_of(space)
        }
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    try:
        array = np.asarray(value)
    except ValueError:  # of lists of uneven length
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise refusal("of finite numbers", shown(value))
    if array.shape != (shape := (*batch, *(space.shape or ()))):
        atari = " (for Atari, use tapewright.rl.envs.atari.make)" if array.shape == (210, 160, 3) else ""
        raise refusal(f"of shape {shape}", f"shape {array.shape}{atari}")
    with np.errstate(invalid="ignore", over="ignore"):
        held = array.astype(space.dtype)
    lost = held != array if held.dtype.kind != "f" and held.dtype != array.dtype else False
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        lost = lost | (array < space.start) | (array >= space.start + counts)
    if lost is not False and np.any(lost):
        raise refusal(f"that {space} can hold", f"the {array.dtype} value {array[lost].flat[0]}")
    return held


def shown(value: Any) -> str:
    """For a message about a value of any size."""
    return f"an array of shape {value.shape}" if isinstance(value, np.ndarray) else reprlib.repr(value)


def describe_space(space: Space[Any]) -> State:
    """The space as JSON data, so that a policy loads without its environment."""
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "parts": [[key, describe_space(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "parts": [describe_space(part) for part in space]}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "shape": list(space.shape)}
    assert isinstance(space, spaces.Box)
    low, high = _describe_bound(space.low), _describe_bound(space.high)
    return {"type": "Box", "shape": list(space.shape), "dtype": space.dtype.name, "low": low, "high": high}


def without_bounds(described: Any) -> Any:
    if isinstance(described, dict):
        return {key: without_bounds(value) for key, value in described.items() if key not in ("low", "high")}
    return list(map(without_bounds, described)) if isinstance(described, list) else described


def rebuild_space(data: State) -> Space[Any]:
    match data["type"]:
        case "Dict":
            return spaces.Dict([(key, rebuild_space(part)) for key, part in data["parts"]])
        case "Tuple":
            return spaces.Tuple([rebuild_space(part) for part in data["parts"]])
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], start=data["start"])
        case "MultiBinary":
            limited(prod(map(int, data["shape"])))
            return spaces.MultiBinary(data["shape"])
    limited(prod(map(int, data["shape"])))
    dtype = np.dtype(data["dtype"])
    number = float if dtype.kind == "f" else int
    low, high = (
        np.resize(np.array([number(text) for text in data[bound]], dtype), data["shape"])
        for bound in ("low", "high")
    )
    return spaces.Box(low, high, dtype=dtype.type)


def limited(size: int) -> int:
    if size > MOST_ENTRIES:
        raise UsageError(f"a space of {size:,} entries is past the limit of {MOST_ENTRIES:,}")
    return size


def _describe_bound(bound: Array) -> list[str]:
    """As text, since JSON has no infinity, and only once where all are equal, as in an image."""
    values = np.ravel(bound + 0).tolist()  # adding 0 turns booleans into numbers
    return [str(value) for value in (values if len(set(values)) > 1 else values[:1])]


def choices_of(space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> tuple[int, ...]:
    return tuple(np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist())


def parts_of(space: spaces.Dict | spaces.Tuple[Any]) -> list[tuple[Any, Space[Any]]]:
    return list(space.items() if isinstance(space, spaces.Dict) else enumerate(space))


def leaves_of(space: Space[Any]) -> list[Space[Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return [leaf for _, part in parts_of(space) for leaf in leaves_of(part)]
    return [space]


def leaf_values(space: Space[Any], value: Any) -> list[Any]:
    """The parts of a value, or of a batch, in the order of `leaves_of`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return [leaf for key, part in parts_of(space) for leaf in leaf_values(part, value[key])]
    return [value]


def nested(space: Space[Any], values: Iterator[Any]) -> Any:
    """The reverse of `leaf_values`."""
    if isinstance(space, spaces.Dict):
        return {key: nested(part, values) for key, part in space.items()}
    return tuple(nested(part, values) for part in space) if isinstance(space, spaces.Tuple) else next(values)
