"""Environments that take their steps one after the other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import iterate

from tapewright.rl.common import Array
from tapewright.rl.interaction.spaces import stack


class SerialEnvs(SyncVectorEnv):
    """Gymnasium's vector with a leaner step. The general one adds half again to the time of a small task."""

    def __init__(self, makers: Sequence[Callable[[], gymnasium.Env[Any, Any]]]) -> None:
        super().__init__(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        count, observations = self.num_envs, []
        rewards, terminated, truncated = np.empty(count), np.empty(count, bool), np.empty(count, bool)
        infos: dict[str, Any] = {}
        each = list(iterate(self.action_space, actions)) if isinstance(actions, dict | tuple) else actions
        for index, env in enumerate(self.envs):
            observation, rewards[index], terminated[index], truncated[index], info = env.step(each[index])
            if terminated[index] or truncated[index]:
                infos = self._add_info(infos, {"final_obs": observation, "final_info": info}, index)
                observation, info = env.reset()
            if info:
                infos = self._add_info(infos, info, index)
            observations.append(observation)
        return stack(self.single_observation_space, observations), rewards, terminated, truncated, infos
