"""Makes environments from what the user named: a Gymnasium id, a function or an instance."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from typing import Any, TypeAlias

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id
from gymnasium.vector import VectorEnv

from tapewright.errors import UsageError
from tapewright.rl.common import blaming
from tapewright.rl.envs import atari
from tapewright.rl.interaction.serial import SerialEnvs

Env: TypeAlias = gymnasium.Env[Any, Any]
Vector: TypeAlias = VectorEnv[Any, Any, Any]
EnvLike: TypeAlias = str | Env | Callable[..., Env | Vector]


class EnvSource:
    def __init__(self, env: EnvLike) -> None:
        self.id: str | None = None
        self.own_size: int | None = None
        """Known once the user's function has made a vector of environments."""
        self.custom = not isinstance(env, str) or ":" in env
        """Whether making it runs code that the user named. A stored run never does that by itself."""
        if isinstance(env, str):
            self.name = self.id = _registered_id(env)
        elif isinstance(env, gymnasium.Env):
            self.name = type(env.unwrapped).__name__
            self._function: Callable[..., Any] = lambda: copy.deepcopy(env)
        elif callable(env):
            self.name, self._function = getattr(env, "__name__", "custom").strip("<>"), env
        else:
            raise UsageError(
                f"give an id, a Gymnasium Env, or a function that makes an Env or VectorEnv: {env!r}"
            )

    def vector(self, count: int, options: Mapping[str, Any], batched: bool = True) -> Vector:
        """`count` environments, unless the user's function makes a vector of its own size."""
        with self._making():
            if self.id and atari.is_atari(self.id):
                return atari.make_vec(self.id, count, **options)
            spec = gymnasium.spec(self.id) if self.id else None
            if spec and spec.vector_entry_point and (batched or not spec.entry_point):
                return gymnasium.make_vec(spec, count, **options)
            first = self._one(options)
            if isinstance(first, VectorEnv):
                self.own_size = first.num_envs
                return first
            return SerialEnvs([lambda: first, *[lambda: self._one(options)] * (count - 1)])

    def drawn(self, options: Mapping[str, Any]) -> Env:
        """One environment that renders to arrays."""
        with self._making():
            env = self._one(options)
            if not isinstance(env, gymnasium.Env) or "rgb_array" not in env.metadata.get("render_modes", ()):
                raise UsageError(f"{self.name} cannot be shown: it is not one Env that renders 'rgb_array'")
            if self.id is None:
                return env
            env.close()
            drawn: Env = self._one({**options, "render_mode": "rgb_array"})
            return drawn

    def _one(self, options: Mapping[str, Any]) -> Any:
        if self.id:
            return (atari.make if atari.is_atari(self.id) else gymnasium.make)(self.id, **options)
        env = self._function(**options)
        if not isinstance(env, gymnasium.Env | VectorEnv):
            raise UsageError(f"{self.name} must return a Gymnasium Env or VectorEnv, not {env!r}")
        return env

    @contextmanager
    def _making(self) -> Iterator[None]:
        with warnings.catch_warnings(), blaming(f"making {self.name}"):
            warnings.filterwarnings("ignore", ".*is out of date")  # the user chose this version
            yield


def _registered_id(name: str) -> str:
    module, _, name = name.rpartition(":")
    if module:
        with blaming(f"importing {module}"):
            import_module(module)
    atari.is_atari(name)  # registers the games, if it names one
    if name in gymnasium.registry:
        return name
    try:
        namespace, base, version = parse_env_id(name)
    except gymnasium.error.Error:
        raise UsageError(f"{name!r} is no environment id: they look like CartPole-v1") from None
    if (highest := find_highest_version(namespace, base)) is not None:
        latest = get_env_id(namespace, base, highest)
        if version is None:
            return latest
        problem = "has been retired" if version < highest else "does not exist"
        raise UsageError(f"{name} {problem}; use {latest}")
    ids = {known.lower(): known for known in gymnasium.registry}
    nearest = get_close_matches(name.lower(), ids, n=1)
    hint = f"did you mean `{ids[nearest[0]]}`?" if nearest else "name your own as MODULE:ID"
    raise UsageError(f"unknown environment `{name}`; {hint}")
