"""Gymnasium's normalising wrappers, whose statistics belong to one copy and die with the process.

Observations pass through them unchanged, and the policy, which is saved, normalises them in their place.
Rewards are learned from as the wrappers give them, and reported as they were before.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, VectorEnv, VectorWrapper

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State
from tapewright.rl.interaction.layers import layers, singles

_OF_OBSERVATIONS = wrappers.NormalizeObservation, wrappers.vector.NormalizeObservation
_OF_REWARDS = wrappers.NormalizeReward, wrappers.vector.NormalizeReward
_TRANSFORMS = wrappers.TransformObservation, wrappers.vector.TransformObservation
_FAR = 1000.0


class _Meter:
    """Stands just inside a reward normaliser."""

    env: Any
    paid: Any = 0.0

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.paid = self.paid + np.ravel(result[1]).astype(np.float64)
        return result

    def read(self) -> Array:
        paid, self.paid = self.paid, 0.0
        return np.ravel(paid)


class _SingleMeter(_Meter, gymnasium.Wrapper[Any, Any, Any, Any]):
    pass


class _VectorMeter(_Meter, VectorWrapper):
    pass


def meter_rewards(env: Any, undo: ExitStack) -> None:
    for wrapper in [layer for layer in layers(env) if isinstance(layer, _OF_REWARDS)][-1:]:
        if not isinstance(inner := wrapper.env, _Meter):
            wrapper.env = _VectorMeter(inner) if isinstance(inner, VectorEnv) else _SingleMeter(inner)
            undo.callback(setattr, wrapper, "env", inner)


def true_rewards(vector: Any) -> Callable[[], Array] | None:
    """What gives each environment's rewards since it was last called. None if they are not normalised."""
    meters = _each(vector, _Meter)
    return (lambda: np.concatenate([meter.read() for meter in meters])) if meters else None


def reward_statistics(vector: Any) -> list[State]:
    """The wrappers' own dictionaries, to save or to update."""
    return [vars(wrapper.return_rms) for wrapper in _each(vector, _OF_REWARDS)]


def pass_observations(env: Any, undo: ExitStack) -> bool:
    """Says whether there was a normaliser. One that is frozen is a plain function, and stays."""
    found = layers(env)
    running = [index for index, layer in enumerate(found) if _is_running(layer)]
    for layer in found[: running[-1] + 1] if running else ():
        if _is_running(layer):
            _override(layer, undo, lambda observation: np.array(observation, np.float32))
        elif type(layer) in _TRANSFORMS and _clips(layer):
            _override(layer, undo, lambda observation: observation)  # the policy's normaliser clips too
    return bool(running)


def require_last(vector: Any, observe: Callable[[], Array]) -> None:
    """Later wrappers may stack or reshape, but one that computes would now get numbers of another scale."""
    normalizer = [layer for layer in layers(vector) if _is_running(layer)][-1]
    marks = _FAR + np.arange(normalizer.obs_rms.mean.size, dtype=np.float32).reshape(
        normalizer.obs_rms.mean.shape
    )
    with ExitStack() as undo:
        _override(normalizer, undo, lambda observation: np.broadcast_to(marks, np.shape(observation)).copy())
        if not np.isin(marks, observe()).all():
            raise UsageError(
                "a wrapper changes the observations after NormalizeObservation, so its statistics cannot be "
                "kept with the policy: make it the last, or replace it with normalize_observations=true"
            )


def require_in_reach(vector: Any) -> None:
    inner = vector.unwrapped
    for name in ("obs_rms", "return_rms") if isinstance(inner, AsyncVectorEnv) else ():
        if any(inner.call("has_wrapper_attr", name)):
            raise UsageError(
                "the normalising wrappers are in other processes, where their statistics and the true "
                "rewards are out of reach: put those of gymnasium.wrappers.vector around the whole vector"
            )


def _each(vector: Any, kinds: Any) -> list[Any]:
    """The innermost layer of a kind: one for each single environment, or else the vector's own."""
    for envs in (singles(vector), [vector]):
        found = [[layer for layer in layers(env) if isinstance(layer, kinds)] for env in envs]
        if found and all(found):
            return [each[-1] for each in found]
    return []


def _is_running(layer: Any) -> bool:
    return isinstance(layer, _OF_OBSERVATIONS) and layer.update_running_mean


def _clips(transform: Any) -> bool:
    shape = transform.env.observation_space.shape
    with suppress(TypeError, ValueError):
        low, *near, high = (transform.func(np.full(shape, x, np.float32)) for x in (-_FAR, -2, 0.5, 2, _FAR))
        return all(map(np.allclose, near, (-2, 0.5, 2))) and np.allclose(low, -high)
    return False


def _override(wrapper: Any, undo: ExitStack, function: Callable[[Any], Any]) -> None:
    name = "observations" if isinstance(wrapper, VectorWrapper) else "observation"
    undo.callback(setattr, wrapper, name, getattr(wrapper, name))
    setattr(wrapper, name, function)
