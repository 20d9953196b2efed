"""The parts of an environment: its wrappers, and the single environments in a vector."""

from __future__ import annotations

from typing import Any

import gymnasium
from gymnasium.vector import SyncVectorEnv, VectorWrapper


def layers(env: Any) -> list[Any]:
    """From the outside in. In a vector, the way goes on through its first environment."""
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        return [env, *layers(env.env)]
    return [env, *layers(env.envs[0])] if isinstance(env, SyncVectorEnv) else [env]


def singles(vector: Any) -> list[Any]:
    """Empty unless they are objects in this process."""
    return list(vector.unwrapped.envs) if isinstance(vector.unwrapped, SyncVectorEnv) else []
