"""Short plays with a fixed seed and fixed actions, which tell what an environment is like."""

from __future__ import annotations

import inspect
import re
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State
from tapewright.rl.interaction import chance
from tapewright.rl.interaction.layers import layers, singles
from tapewright.rl.interaction.stepper import Stepper

_SIGNATURE_STEPS = 16
_LEAST_STEPS, _MOST_STEPS, _SECONDS = 32, 1000, 0.3
_ENTRIES = 32
_BEYOND_NOISE = 10
_INERT = re.compile(r"OrderEnforcing|PassiveEnvChecker|Record.*|.*Render.*|SyncVectorEnv")
# Arguments that say where or how loudly an environment runs, and not what it is.
_INCIDENTAL = re.compile(
    r"(^|_)(seed|render|port|host|address|url|path|dir|folder|file|log|verbose|debug|device|rank|run|worker)s?($|_)"
)


def interfere(one: Any, other: Any) -> bool:
    """Whether playing the other of two vectors changes what happens in the one, beyond its own noise."""
    generators = [*chance.around(one), *(each for env in singles(one) for each in chance.held_by(env))]

    def disturbed() -> Array:
        rival = _play(other, seed=1)

        def disturb() -> None:
            with chance.kept(generators):
                next(rival)

        return _trace(one, len(first), disturb)

    first = _until_an_ending(one)
    again = _trace(one, len(first))
    try:
        beside = [disturbed(), disturbed()]
    except UsageError:  # it had no trouble alone
        return True
    noise = np.ptp([first, again, _trace(one, len(first))], axis=0).max(axis=0)
    moved = [np.abs(trace - first).max(axis=0) > _BEYOND_NOISE * noise + 1e-6 for trace in beside]
    return bool(np.any(moved[0] & moved[1]))


def identity(vector: Any) -> State:
    """What it is made of and how it behaves, as far as two plays agree. `runs/identity.py` compares these."""
    parts = [layer for layer in layers(vector) if _is_telling(layer)]
    (trace, arguments), (again, later) = ((_trace(vector, _SIGNATURE_STEPS), _arguments(parts)) for _ in "12")
    return {
        "layers": list(map(_name, parts)),
        "arguments": {name: value for name, value in arguments.items() if later.get(name) == value},
        "behaviour": trace[:, :3].tolist() if np.array_equal(trace, again) else None,
    }


def _play(vector: Any, seed: int, between: Callable[[], None] = lambda: None) -> Iterator[Array]:
    """For each step: the reward, whether it ended, a blend of the observation, and some of its entries."""
    stepper, rng = Stepper(vector, seed), np.random.default_rng(seed)
    while True:
        between()
        before = stepper.totals[0]
        step = stepper.step(stepper.actions.random(vector.num_envs, rng, stepper.mask))
        total = step.episodes[0].total if step.ended[0] else stepper.totals[0]
        seen = stepper.observation[0].ravel().astype(np.float64)
        blend = seen @ np.cos(np.arange(seen.size))
        yield np.array([total - before, step.ended[0], blend, *seen[:: 1 + seen.size // _ENTRIES]])


def _trace(vector: Any, steps: int, between: Callable[[], None] = lambda: None) -> Array:
    with chance.seeded(vector, 0):
        return np.array(list(islice(_play(vector, 0, between), steps)))


def _until_an_ending(vector: Any) -> Array:
    """A shared clock may show only in when an episode ends. A slow simulator gets fewer steps."""
    rows: list[Array] = []
    deadline, has_ended = time.monotonic() + _SECONDS, False
    with chance.seeded(vector, 0):
        for row in islice(_play(vector, 0), _MOST_STEPS):
            rows.append(row)
            has_ended |= bool(row[1])
            if len(rows) >= _LEAST_STEPS and (has_ended or time.monotonic() > deadline):
                break
    return np.array(rows)


def _is_telling(layer: Any) -> bool:
    cls = type(layer)
    return not cls.__module__.startswith(f"{__package__}.") and not _INERT.fullmatch(cls.__name__)


def _name(layer: Any) -> str:
    is_registered = layer is layer.unwrapped and layer.spec
    return str(layer.spec.id if is_registered else type(layer).__name__)


def _arguments(parts: list[Any]) -> dict[str, str]:
    """The plain values that each layer was given, where it keeps them under the same names."""
    found = {}
    for index, layer in enumerate(parts):
        kept = {name.lstrip("_"): value for name, value in vars(layer).items()}
        given = {
            name: kept[name] for name in inspect.signature(type(layer).__init__).parameters if name in kept
        }
        given |= layer.spec.kwargs if layer is layer.unwrapped and layer.spec else {}
        for name, value in given.items():
            if _is_plain(value) and not _INCIDENTAL.search(name):
                found[f"{index}.{name}"] = repr(value)
    return found


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return len(value) <= _ENTRIES and all(map(_is_plain, value))
    return type(value) in (bool, int, float) or (type(value) is str and len(value) < 100)
