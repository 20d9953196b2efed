"""What stands between a user's environment and us: it copies what comes out, and names what is wrong."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorWrapper

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State, derive_seed
from tapewright.rl.interaction import chance, masks
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.spaces import conform, shown

_RESET = ("observation", "info")
_STEP = ("observation", "reward", "terminated", "truncated", "info")


class Checked(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any], *, keeps_info: bool = False, masked: bool = False):
        """Unless it `keeps_info`, only what we read is passed on: `is_success`, and if `masked` the mask."""
        super().__init__(env)
        require_interface(env)
        wants_masks = masked and not masks.is_observed(env.observation_space)
        self._actions = Actions(env.action_space) if wants_masks else None
        self.seeds_every_reset = False
        """For an environment that takes a seed of None as the order to draw one from the system."""
        self._keeps_info, self._seed, self._has_stepped = keeps_info, 0, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is None and self.seeds_every_reset:
            seed = derive_seed(self._seed, "next")
        if seed is not None:
            self._seed = seed
            chance.seed(chance.held_by(self.env), seed)
        observation, info = self._call("reset", _RESET, lambda env: env.reset(seed=seed, options=options))
        return conform(self.observation_space, observation, "reset"), self._info(info, "reset")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        observation, reward, terminated, truncated, info = self._call("step", _STEP, lambda e: e.step(action))
        self._has_stepped = True
        observation = conform(self.observation_space, observation, "step")
        reward = reward if type(reward) is float else float(_numbers(reward, 1, "reward")[0])
        terminated = (
            terminated if type(terminated) is bool else bool(_numbers(terminated, 1, "terminated")[0])
        )
        truncated = truncated if type(truncated) is bool else bool(_numbers(truncated, 1, "truncated")[0])
        return observation, reward, terminated, truncated, self._info(info, "step", terminated, truncated)

    def close(self) -> None:
        """Whoever made the environment closes it, and only once."""

    def _call(self, method: str, names: tuple[str, ...], call: Callable[[Any], Any]) -> Any:
        try:
            return _unpacked(call(self.env), method, names)
        except (AssertionError, TypeError, ValueError, gymnasium.error.Error):
            if not self._has_stepped and self.env is not self.unwrapped:  # a wrapper may have met it first
                with suppress(AssertionError, TypeError, ValueError):
                    observation = _unpacked(call(self.unwrapped), method, names)[0]
                    conform(self.unwrapped.observation_space, observation, method)
            raise

    def _info(self, info: Any, method: str, terminated: bool = False, truncated: bool = False) -> State:
        info = info if isinstance(info, dict) else {}
        read: State = {"is_success": bool(np.all(info["is_success"]))} if "is_success" in info else {}
        if self._actions:
            mask = None if terminated else masks.of_single(self.env, info)  # a finished game may have none
            if mask is None and (terminated or truncated):
                mask = np.ones(self._actions.options)
            if mask is not None:
                read[masks.KEY] = masks.conform(self._actions, mask, 1)[0]
            elif not self._keeps_info:  # else the user's vector may have it
                raise masks.missing(method)
        return info | read if self._keeps_info else read


class CheckedVector(VectorWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._count = env.num_envs

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, Any]:
        observations, info = _unpacked(self.env.reset(seed=seed, options=options), "reset", _RESET)
        return conform(self.single_observation_space, observations, "reset", (self._count,)), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        observations, rewards, terminated, truncated, info = _unpacked(self.env.step(actions), "step", _STEP)
        return (
            conform(self.single_observation_space, observations, "step", (self._count,)),
            _numbers(rewards, self._count, "reward"),
            _numbers(terminated, self._count, "terminated").astype(bool),
            _numbers(truncated, self._count, "truncated").astype(bool),
            info if isinstance(info, dict) else {},
        )


def require_interface(env: gymnasium.Env[Any, Any]) -> None:
    name = type(env.unwrapped).__name__
    for space in ("observation_space", "action_space"):
        if not isinstance(found := getattr(env, space, None), gymnasium.Space):
            raise UsageError(f"{name}.{space} must be one of gymnasium.spaces, not {shown(found)}")
    try:
        (signature := inspect.signature(env.unwrapped.reset)).bind(seed=0, options=None)
    except TypeError:
        raise UsageError(f"{name}.reset must take (seed=None, options=None), but takes {signature}") from None


def _unpacked(result: Any, method: str, names: tuple[str, ...]) -> Any:
    if isinstance(result, tuple | list) and len(result) == len(names):
        return result
    got = f"{len(result)} values" if isinstance(result, tuple) else shown(result)
    old = ": split `done` into terminated and truncated" if (method, got) == ("step", "4 values") else ""
    raise UsageError(f"the environment's {method} must return ({', '.join(names)}), but returned {got}{old}")


def _numbers(value: Any, count: int, name: str) -> Array:
    with suppress(ValueError):  # of lists of uneven length
        if (array := np.asarray(value)).size == count and array.dtype.kind in "biuf":
            return array.astype(np.float64).reshape(count)
    wanted = "one number" if name == "reward" else "True or False"
    each = f" for each of {count} environments" if count > 1 else ""
    raise UsageError(f"the environment's step must give {wanted}{each} as `{name}`, but gave {shown(value)}")
