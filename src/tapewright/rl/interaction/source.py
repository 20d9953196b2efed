"""Makes environments from what the user named: a Gymnasium id, a function, its file or an instance."""

from __future__ import annotations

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
from tapewright.rl import user_code
from tapewright.rl.common import blaming
from tapewright.rl.envs import atari
from tapewright.rl.interaction.copying import NoCopyError, copy_of
from tapewright.rl.interaction.serial import SerialEnvs

Env: TypeAlias = gymnasium.Env[Any, Any]
Vector: TypeAlias = VectorEnv[Any, Any, Any]
EnvLike: TypeAlias = str | Env | Callable[..., Env | Vector]


class EnvSource:
    def __init__(self, env: EnvLike) -> None:
        self.id: str | None = None
        self.custom = not isinstance(env, str) or ":" in env
        """Whether making it runs code that the user named. A stored run never does that by itself."""
        self.why_no_copy: str | None = None
        """Known once an instance has had to serve in place of its copy."""
        self.given = self._given = env
        if isinstance(env, str) and user_code.is_reference(env):
            self._given, self.name = user_code.find(env, "environment"), env.rpartition(":")[2]
        elif isinstance(env, str) and env.endswith(".py"):
            raise UsageError(f"name the function that makes the environment too, as in {env}:make")
        elif isinstance(env, str):
            self.name = self.id = _registered_id(env)
        elif isinstance(env, gymnasium.Env):
            self.name = type(env.unwrapped).__name__
        elif callable(env):
            self.name = getattr(env, "__name__", "custom").strip("<>")
        else:
            raise UsageError(
                f"give an id, an Env, or a function that makes an Env or VectorEnv: {_described(env)}"
            )
        self._game = self.id if self.id and atari.is_atari(self.id) else None
        self._game_options: dict[str, Any] = {}

    @property
    def is_stock(self) -> bool:
        """Whether it is one of Gymnasium's, the emulator's or ours, with nothing of the user's round it."""
        if self._game or not self.id:
            return bool(self._game)
        spec = gymnasium.spec(self.id)
        is_known = str(spec.entry_point).startswith(("gymnasium.envs.", "tapewright."))
        return is_known and not spec.additional_wrappers and not self.custom

    @property
    def is_game(self) -> bool:
        return bool(self._game)

    def as_in_format_1(self) -> None:
        """Runs of that format took any id on the Atari emulator for its game's -v5 id."""
        if self.id and (game := atari.stock_id(self.id)):
            sticky = gymnasium.spec(self.id).kwargs.get("repeat_action_probability")
            self._game, self._game_options = game, {"sticky_actions": sticky}

    def has_own_vector(self, batched: bool) -> bool:
        spec = gymnasium.spec(self.id) if self.id else None
        if not spec or not spec.vector_entry_point or atari.stock_id(spec.id):
            return False
        return not spec.entry_point or (batched and not spec.additional_wrappers)

    def is_users(self, env: Any) -> bool:
        """Whether it is the very instance that was given, which is not ours to close."""
        return env is self._given

    def vector(self, count: int, options: Mapping[str, Any], batched: bool = True) -> Vector:
        """Of a registered environment."""
        assert self.id
        with self._making():
            if self._game:
                return atari.make_vec(self._game, count, **{**self._game_options, **options})
            if self.has_own_vector(batched):
                return gymnasium.make_vec(gymnasium.spec(self.id), count, **options)
            return SerialEnvs([lambda: self.one(options)] * count)

    def one(self, options: Mapping[str, Any], *, drawn: bool = False) -> Any:
        """An `Env`, unless the user's function makes a `VectorEnv`. An id is `drawn` if it can be."""
        with self._making():
            if self._game:
                mode = "rgb_array" if drawn else None
                return atari.make(self._game, mode, **{**self._game_options, **options})
            if self.id:
                env = gymnasium.make(self.id, **options)
                if drawn and "rgb_array" in env.metadata.get("render_modes", ()):
                    env.close()
                    return gymnasium.make(self.id, **{**options, "render_mode": "rgb_array"})
                return env
            if isinstance(self._given, gymnasium.Env):
                return self._copy(options)
            assert callable(self._given)
            if not isinstance(made := self._given(**options), gymnasium.Env | VectorEnv):
                raise UsageError(
                    f"{self.name} must return a Gymnasium Env or VectorEnv, not {_described(made)}"
                )
            return made

    def _copy(self, options: Mapping[str, Any]) -> Any:
        if options:
            raise UsageError(f"an instance cannot take the setting env.{min(options)}: give a function")
        try:
            return copy_of(self._given)
        except NoCopyError as error:
            self.why_no_copy = str(error)
            return self._given

    @contextmanager
    def _making(self) -> Iterator[None]:
        with warnings.catch_warnings(), blaming(f"making {self.name}"):
            warnings.filterwarnings("ignore", ".*is out of date")  # the user chose this version
            yield


def _described(thing: object) -> str:
    is_lookalike = hasattr(thing, "step") and hasattr(thing, "reset") and not isinstance(thing, VectorEnv)
    return f"{thing!r}" + ", whose class must derive from gymnasium.Env" * is_lookalike


def _registered_id(name: str) -> str:
    module, _, name = name.rpartition(":")
    if module:
        with blaming(f"importing {module}"):
            import_module(module)
    atari.register_if_named(name)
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
    hint = (
        f"did you mean `{ids[nearest[0]]}`?" if nearest else "name your own as FILE.py:FUNCTION or MODULE:ID"
    )
    raise UsageError(f"unknown environment `{name}`; {hint}")
