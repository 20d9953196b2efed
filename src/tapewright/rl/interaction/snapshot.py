"""The state of an environment as plain data, for those whose state we can vouch for.

Any other may keep state where no one can see it: in a C library, a global generator or another process.
"""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from tapewright.rl.common import Array, State
from tapewright.rl.envs.forms import BatchedEnv, SingleEnv
from tapewright.rl.interaction.checks import Checked, CheckedVector
from tapewright.rl.interaction.serial import SerialEnvs
from tapewright.rl.interaction.workers import WorkerEnvs

_PLAIN = (int, float, tuple, type(None), np.ndarray, np.generic, np.random.Generator)


def snapshot(env: Any) -> State | None:
    if isinstance(env, WorkerEnvs):
        each = env.ask("snapshot")
        return {"parts": [part for one in each for part in one["parts"]]} if all(each) else None
    parts = _parts(env)
    if not all(map(_is_known, parts)):
        return None
    return {"parts": [part.get_state() if _is_ours(part) else _attributes(part) for part in parts]}


def restore(env: Any, state: State, resetting: Array | None = None) -> None:
    if isinstance(env, WorkerEnvs):
        parts, size = state["parts"], len(state["parts"]) // env.num_envs
        env.ask("restore", [{"parts": parts[start : start + size]} for start in range(0, len(parts), size)])
        return
    if resetting is not None and type(env.unwrapped) is SyncVectorEnv:
        env.unwrapped._autoreset_envs = resetting.copy()
    for part, saved in zip(_parts(env), state["parts"], strict=True):
        if _is_ours(part):
            part.set_state(saved)
        else:
            vars(part).update({name: saved[name] for name in _attributes(part) if name in saved})


def _parts(env: Any) -> list[Any]:
    if isinstance(env, Checked | CheckedVector):
        return _parts(env.env)
    if type(env) in (SerialEnvs, SyncVectorEnv):  # its only state is which resets are pending
        return [part for single in env.envs for part in _parts(single)]
    return [env, *_parts(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _is_ours(part: Any) -> bool:
    return type(part) in (SingleEnv, BatchedEnv)


def _is_known(part: Any) -> bool:
    classic = type(part).__module__.startswith("gymnasium.envs.classic_control.")
    return classic or _is_ours(part) or type(part) in (OrderEnforcing, PassiveEnvChecker, TimeLimit)


def _attributes(part: Any) -> State:
    return {name: value for name, value in vars(part).items() if isinstance(value, _PLAIN)}
