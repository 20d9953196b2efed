"""Translation between the environment's observations and actions and those of the networks.

Each translation takes a batch and an array module, `xp`: NumPy when acting, and TensorFlow's NumPy API when a
policy becomes a graph. So the two cannot drift apart.
"""

from __future__ import annotations

import reprlib
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Space
from gymnasium.vector.utils import concatenate, create_empty_array

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State

SMALLEST_IMAGE = 36
"""The default convolutions fit images from this many pixels a side."""
MOST_ENTRIES = 2**24
"""In one observation, and among the choices of one action."""


class Observations:
    """Turns raw observations into one array. Boxes keep their shape; everything else becomes a vector."""

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.pixels = _is_pixels(space)
        self.shape: tuple[int, ...] = (_limited(_flat_size(space)),)
        self.dtype = np.dtype(np.float32)
        self._channels_first = False
        if isinstance(space, spaces.Box) and space.shape:
            self.shape = space.shape
            if space.dtype.itemsize == 1:  # images and boards stay bytes until a network reads them
                self.dtype = space.dtype
            if self.pixels and len(self.shape) == 2:
                self.shape += (1,)
            elif self.pixels and len(self.shape) == 3 and self.shape[0] < min(self.shape[1:]):
                self._channels_first, self.shape = True, (*self.shape[1:], self.shape[0])
        self.images = self.pixels and len(self.shape) == 3 and min(self.shape[:2]) >= SMALLEST_IMAGE

    @property
    def are_heavy(self) -> bool:
        """Many, or declared to be large. Many environments write a huge bound where they mean none."""
        parts = [part for part in _leaves(self.space) if isinstance(part, spaces.Box)]
        bounds = [np.abs(bound.astype(np.float64)) for part in parts for bound in (part.low, part.high)]
        return sum(bound.size for bound in bounds[::2]) >= 256 or any(
            ((b >= 100) & (b < 1e30)).any() for b in bounds
        )

    def encode(self, batch: Any, xp: Any = np) -> Any:
        if not isinstance(self.space, spaces.Box):
            return _flatten(self.space, batch, xp)
        batch = xp.asarray(batch, self.dtype)
        if self._channels_first:
            batch = xp.transpose(batch, (0, 2, 3, 1))
        return xp.reshape(batch, (-1, *self.shape))

    def examples(self, count: int) -> Array:
        """Made-up encoded observations, for building and checking networks."""
        rng, shape = np.random.default_rng(0), (count, *self.shape)
        if self.dtype == np.float32:
            return rng.uniform(-1, 1, shape).astype(np.float32)
        return rng.integers(0, 256 if self.pixels else 2, shape).astype(self.dtype)


class Actions:
    """Turns the agent's actions into the environment's.

    The agent counts choices from 0, and gives continuous actions as a vector in which -1 and 1 stand for each
    dimension's own bounds. A dimension without two bounds is not scaled.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space: Any = space
        self.choices: tuple[int, ...] = ()
        """The number of options in each discrete dimension. Empty for continuous actions."""
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self.choices = _choices(space)
            _limited(sum(self.choices))
            self.size, self.bounded = len(self.choices), False
        elif isinstance(space, spaces.Box) and space.dtype.kind == "f":
            low, high = space.low.astype(np.float64), space.high.astype(np.float64)
            bounded = (low > -1e30) & (high < 1e30)  # many environments write float32's limit for "none"
            low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
            self._centre = ((high + low) / 2).astype(space.dtype)
            self._radius = ((high - low) / 2).astype(space.dtype)
            self.size, self.bounded = prod(space.shape), bool(bounded.all())
        else:
            raise UsageError(f"actions must be Discrete, MultiDiscrete or a Box of floats, not {space}")

    def decode(self, batch: Any, xp: Any = np) -> Any:
        batch = xp.reshape(xp.asarray(batch, self.space.dtype), (-1, *self.space.shape))
        if self.choices:
            return batch + self.space.start
        return xp.minimum(xp.maximum(batch * self._radius + self._centre, self.space.low), self.space.high)

    def random(self, count: int, rng: np.random.Generator) -> Array:
        if self.choices:
            return rng.integers(self.choices, size=(count, self.size), dtype=np.int32)
        return rng.uniform(-1, 1, (count, self.size)).astype(np.float32)


def stack(space: Space[Any], observations: list[Any]) -> Any:
    """An environment's raw observations as a batch, the way a Gymnasium vector gives them."""
    if isinstance(space, spaces.Box) and (stacked := np.array(observations)).shape[1:] == space.shape:
        return stacked.astype(space.dtype, casting="same_kind", copy=False)
    empty: Any = create_empty_array(space, len(observations))
    return concatenate(space, observations, empty)


def as_batch(space: Space[Any], observation: Any) -> Any:
    """One raw observation as a batch of one, checked against its space."""

    def batched(part: Any) -> Any:
        if isinstance(part, dict | tuple):
            return {
                key: batched(each)
                for key, each in (part.items() if isinstance(part, dict) else enumerate(part))
            }
        if not np.isfinite(part).all():
            raise UsageError(f"expected an observation of finite numbers, got {shown(observation)}")
        return part[None]

    return batched(conform(space, observation))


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
            given = {key: value[key] for key, _ in _parts(space)}
        except (LookupError, TypeError):
            raise refusal(f"in {space}", shown(value)) from None
        parts = {
            key: conform(part, given[key], giver, batch, f"{name}[{key!r}]") for key, part in _parts(space)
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
            _limited(prod(map(int, data["shape"])))
            return spaces.MultiBinary(data["shape"])
    _limited(prod(map(int, data["shape"])))
    dtype = np.dtype(data["dtype"])
    number = float if dtype.kind == "f" else int
    low, high = (
        np.resize(np.array([number(text) for text in data[bound]], dtype), data["shape"])
        for bound in ("low", "high")
    )
    return spaces.Box(low, high, dtype=dtype.type)


def _limited(size: int) -> int:
    if size > MOST_ENTRIES:
        raise UsageError(f"a space of {size:,} entries is past the limit of {MOST_ENTRIES:,}")
    return size


def _describe_bound(bound: Array) -> list[str]:
    """As text, since JSON has no infinity, and only once where all are equal, as in an image."""
    values = np.ravel(bound + 0).tolist()  # adding 0 turns booleans into numbers
    return [str(value) for value in (values if len(set(values)) > 1 else values[:1])]


def _is_pixels(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and bool((space.high == 255).all())


def _choices(space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> tuple[int, ...]:
    return tuple(np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist())


def _parts(space: spaces.Dict | spaces.Tuple[Any]) -> list[tuple[Any, Space[Any]]]:
    return list(space.items() if isinstance(space, spaces.Dict) else enumerate(space))


def _leaves(space: Space[Any]) -> list[Space[Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return [leaf for _, part in _parts(space) for leaf in _leaves(part)]
    return [space]


def _flat_size(space: Space[Any]) -> int:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return sum(_flat_size(part) for _, part in _parts(space))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return sum(_choices(space))
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return prod(space.shape)
    raise UsageError(f"observations must be Box, Discrete or a Dict or Tuple of those, not {space}")


def _flatten(space: Space[Any], batch: Any, xp: Any) -> Any:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return xp.concatenate([_flatten(part, batch[key], xp) for key, part in _parts(space)], axis=1)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = _choices(space)
        index = xp.reshape(xp.asarray(batch, np.int64), (-1, len(choices))) - np.ravel(space.start)
        one_hot = [xp.equal(index[:, i : i + 1], np.arange(count)) for i, count in enumerate(choices)]
        return xp.asarray(xp.concatenate(one_hot, axis=1), np.float32)
    flat = xp.reshape(xp.asarray(batch, np.float32), (-1, _flat_size(space)))
    return flat / 255.0 if _is_pixels(space) else flat
