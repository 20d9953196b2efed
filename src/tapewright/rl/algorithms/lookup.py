"""From what the user names to an algorithm's class, and from a class to the stock one that it builds on."""

from __future__ import annotations

import inspect
from typing import Any, TypeAlias

from tapewright.errors import UsageError
from tapewright.rl import user_code
from tapewright.rl.algorithms import DDPG, DQN, PPO, SAC, TD3, Algorithm, OnlineDQN, Reinforce
from tapewright.rl.common import unknown

Kind: TypeAlias = type[Algorithm[Any]]
AlgorithmLike: TypeAlias = str | Kind

ALGORITHMS: dict[str, Kind] = {
    "reinforce": Reinforce,
    "dqn": DQN,
    "online-dqn": OnlineDQN,
    "ddpg": DDPG,
    "td3": TD3,
    "ppo": PPO,
    "sac": SAC,
}


def find_algorithm(given: AlgorithmLike) -> Kind:
    found: Any = given
    if isinstance(given, str) and (user_code.is_reference(given) or given.endswith(".py")):
        found = user_code.find(given, "algorithm", "class")
    elif isinstance(given, str):
        return stock(given)
    if not (isinstance(found, type) and issubclass(found, Algorithm)):
        raise UsageError(
            f"an algorithm is a name, or a subclass of one in tapewright.rl.algorithms: {given!r}"
        )
    if inspect.isabstract(found):
        raise UsageError(f"{found.__name__} must define {' and '.join(sorted(found.__abstractmethods__))}")
    return found


def stock(name: str) -> Kind:
    """This imports nothing, so it may be given what a stored file says."""
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return ALGORITHMS[name]


def is_stock(kind: Kind) -> bool:
    return kind in ALGORITHMS.values()


def family(kind: Kind) -> str | None:
    """The name of the stock algorithm that it is, or derives from."""
    return next((name for base in kind.__mro__ for name, each in ALGORITHMS.items() if each is base), None)
