"""Atari games on the real emulator, as stacks of four grey frames with the game's own scores."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from tapewright.errors import UsageError, require_extra
from tapewright.rl.envs.game import Array, Info, Mask, check_render_mode

__all__ = ["is_atari", "make", "make_vec"]

SCREEN_ROWS, SCREEN_COLUMNS = 210, 160
FRAMES = 4
_REGISTERED = {
    "game",
    "frameskip",
    "full_action_space",
    "max_num_frames_per_episode",
    "repeat_action_probability",
}


def is_atari(env_id: str) -> bool:
    """Whether `make` gives the game that the id names, as for `ALE/Pong-v5` and `PongNoFrameskip-v4`.

    It does not for `Pong-v4`, whose skip is random, nor for an id that the user has registered.
    """
    register_if_named(env_id)
    if not (stock := stock_id(env_id)):
        return False
    spec = gymnasium.spec(env_id)
    names = stock, *(f"{gymnasium.spec(stock).name}NoFrameskip-v{version}" for version in (0, 4))
    is_plain = spec.kwargs.keys() == _REGISTERED and not spec.kwargs["full_action_space"]
    is_plain &= isinstance(spec.kwargs.get("frameskip"), int)
    return env_id in names and is_plain and not spec.max_episode_steps and not spec.additional_wrappers


def register_if_named(env_id: str) -> None:
    """The emulator's ids exist only once it is imported."""
    if re.match(r"ALE/|\w+NoFrameskip-", env_id):
        require_extra("atari", "ale_py")
    elif env_id in gymnasium.registry or not re.fullmatch(r"\w+-v[04]", env_id) or not find_spec("ale_py"):
        return
    importlib.import_module("ale_py")


def stock_id(env_id: str) -> str | None:
    """The -v5 id of the game that an id of the emulator's runs."""
    spec = gymnasium.registry.get(env_id)
    if spec is None or not str(spec.entry_point).startswith("ale_py."):
        return None
    game = str(spec.kwargs.get("game", "pong")).title().replace("_", "")
    return stock if (stock := f"ALE/{game}-v5") in gymnasium.registry else None


def make_vec(env_id: str, num_envs: int, **options: Any) -> AtariGames:
    """Many games that share the machine's cores. The options are those of `AtariGames`."""
    return AtariGames(env_id, num_envs, **options)


def make(env_id: str, render_mode: str | None = None, **options: Any) -> AtariGame:
    """One game, with the very observations that `make_vec` gives for the same options."""
    return AtariGame(env_id, render_mode, **options)


def _emulator(env_id: str, num_envs: int, sticky_actions: float | None, **options: Any) -> Any:
    if not is_atari(env_id):
        raise UsageError(f"{env_id} is not an Atari game with a fixed skip; their ids look like ALE/Pong-v5")
    registered = gymnasium.spec(env_id).kwargs
    if sticky_actions is None:
        sticky_actions = registered["repeat_action_probability"]
    if not isinstance(sticky_actions, int | float) or not 0 <= sticky_actions <= 1:
        raise UsageError(f"sticky_actions must be a probability, not {sticky_actions!r}")

    import ale_py.vector_env

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or it prints a banner
    return ale_py.vector_env.AtariVectorEnv(
        registered["game"],
        num_envs,
        repeat_action_probability=sticky_actions,
        frameskip=registered["frameskip"],
        maxpool=registered["frameskip"] > 1,
        max_num_frames_per_episode=registered["max_num_frames_per_episode"],
        reward_clipping=False,
        **options,
    )


def _rows_to_keep(size: int, crop: Sequence[int] | None) -> tuple[int, slice]:
    """The height to which the emulator must shrink its screen, and the `size` rows of that to keep."""
    if not isinstance(size, int) or not 8 <= size <= SCREEN_COLUMNS:
        raise UsageError(f"size must be a whole number from 8 to {SCREEN_COLUMNS}, not {size!r}")
    match (0, SCREEN_ROWS) if crop is None else crop:
        case [int(top), int(bottom)] if 0 <= top <= bottom - size and bottom <= SCREEN_ROWS:
            height = round(size * SCREEN_ROWS / (bottom - top))
            first = min(round(top * height / SCREEN_ROWS), height - size)
            return height, slice(first, first + size)
    raise UsageError(f"crop must be two rows from 0 to {SCREEN_ROWS}, at least {size} apart, not {crop!r}")


class AtariGames(VectorEnv[Array, Array, Array]):
    """An episode is a whole game, a step is the id's frames, and each life begins by pressing fire.

    size: the side of a frame in pixels.
    crop: the first screen row to keep and the first to drop, of 210.
    sticky_actions: the chance that a frame repeats the action before; by default the id's own.
    """

    def __init__(
        self,
        env_id: str,
        num_envs: int,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        size: int = 84,
        crop: Sequence[int] | None = None,
        sticky_actions: float | None = None,
    ) -> None:
        mode = AutoresetMode(autoreset_mode)
        if mode is AutoresetMode.DISABLED:
            raise UsageError("the Atari emulator always resets by itself: autoreset cannot be disabled")
        height, self._rows = _rows_to_keep(size, crop)
        self._emulator = _emulator(
            env_id, num_envs, sticky_actions, autoreset_mode=mode, img_height=height, img_width=size
        )
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": mode}
        self.single_observation_space = Box(0, 255, (size, size, FRAMES), np.uint8)
        self.single_action_space = self._emulator.single_action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        buttons = [action.name for action in self._emulator.ale.get_action_set()]
        self._fire = buttons.index("FIRE") if "FIRE" in buttons else None
        self._lives = np.zeros(num_envs, np.int32)
        self._serving = np.zeros(num_envs, bool)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        # The emulator would count up from the seed, so that runs 0 and 1 shared all games but one.
        self.seeds = self.np_random.integers(2**31 - 1, size=self.num_envs)
        stacks, info = self._emulator.reset(seed=self.seeds)
        self._lives = info["lives"].copy()
        self._serving[:] = False
        return self._frames(stacks), {}

    def step(self, actions: Array) -> tuple[Array, Array, Mask, Mask, Info]:
        stacks, rewards, terminated, truncated, raw = self._emulator.step(self.pressed(actions))
        self._serving = raw["lives"] < self._lives
        self._lives = raw["lives"].copy()
        ended = terminated | truncated
        info: Info = {}
        if "final_obs" in raw and ended.any():
            final = np.where(ended[:, None, None, None], raw["final_obs"], stacks)  # the other rows are junk
            info = {"final_obs": self._frames(final), "_final_obs": ended}
        return self._frames(stacks), rewards.astype(np.float64), terminated, truncated, info

    def pressed(self, actions: Array) -> Array:
        """What reaches the console. Breakout waits for fire, and a greedy agent might never press it."""
        actions = np.asarray(actions)
        if not self.action_space.contains(actions):
            raise UsageError(f"expected {self.num_envs} action(s) from {self.single_action_space}: {actions}")
        actions = actions.astype(np.int64)
        return actions if self._fire is None else np.where(self._serving, self._fire, actions)

    def _frames(self, stacks: Array) -> Array:
        return np.stack([stacks[:, frame, self._rows] for frame in range(FRAMES)], -1)


class AtariGame(gymnasium.Env[Array, Any]):
    """A batch of one. That emulator cannot draw, so a second one in colour plays along with it."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, env_id: str, render_mode: str | None = None, **options: Any) -> None:
        check_render_mode(render_mode)
        self.render_mode = render_mode
        self._games = AtariGames(env_id, 1, **options)
        self.observation_space = self._games.single_observation_space
        self.action_space = self._games.single_action_space
        self._camera: Any = None
        self._screen: Array | None = None
        if render_mode:
            colour = {"img_height": SCREEN_ROWS, "img_width": SCREEN_COLUMNS, "grayscale": False}
            self._camera = _emulator(env_id, 1, options.get("sticky_actions"), stack_num=1, **colour)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        stacks, _ = self._games.reset(seed=seed)
        if self._camera:
            self._screen = self._camera.reset(seed=self._games.seeds)[0][0, 0]
        return stacks[0], {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, Info]:
        actions = np.array([action])
        if self._camera:
            self._screen = self._camera.step(self._games.pressed(actions))[0][0, 0]
        stacks, rewards, terminated, truncated, _ = self._games.step(actions)
        return stacks[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        return self._screen
