"""The settings that all algorithms share, and the reading of settings from text, presets and run folders."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from tapewright.errors import UsageError
from tapewright.rl.common import unknown

Count = Annotated[int, "a whole number of at least 1", lambda value: value >= 1]
Natural = Annotated[int, "a whole number of at least 0", lambda value: value >= 0]
Positive = Annotated[float, "a number above 0", lambda value: value > 0]
Weight = Annotated[float, "a number of at least 0", lambda value: value >= 0]
Fraction = Annotated[float, "a number from 0 to 1", lambda value: 0 <= value <= 1]
Rate = Annotated[float, "a number from 0 to below 1", lambda value: 0 <= value < 1]

_OTHER_NAMES = {
    "n_steps": "rollout_steps",
    "n_envs": "num_envs",
    "n_epochs": "epochs",
    "gradient_steps": "updates",
    "gae_lambda": "trace_decay",
    "ent_coef": "entropy_weight",
    "vf_coef": "value_weight",
    "net_arch": "hidden",
}
"""Stable-Baselines3's, for which the nearest spelling would mislead."""
INCIDENTAL = ("checkpoint_seconds", "workers")
"""These say how a run is carried out, and not what it is."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each algorithm extends this. Steps count the actions taken in all environments together."""

    steps: Count = 200_000
    num_envs: Count = 1
    rollout_steps: Count = 1
    """Steps of each environment between two rounds of updates."""
    batched_env: bool = True
    """Use the environment's own vector form, where it has one."""
    workers: Natural = 0
    """Processes that step the environments. With 0, this one does."""
    action_mask: bool = False
    """Choose only among the actions that the environment calls legal."""
    env: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments for the environment."""

    gamma: Fraction = 0.99
    learning_rate: Positive = 1e-3
    anneal: bool = False
    """Lower the learning rate in a straight line, to 0 at the last step."""
    max_gradient_norm: Weight = 10.0
    """0 turns clipping off."""
    adam_epsilon: Positive = 1e-8

    normalize_observations: bool = False
    centre_on: Natural | None = None
    """Show the networks a board from the largest cell of this channel."""
    reward_scale: Positive = 1.0
    clip_rewards: bool = False
    """Learn from the sign of each reward. Reported returns are never clipped or scaled."""

    convolutions: tuple[tuple[Count, Count, Count], ...] = ()
    """Filters, kernel size and stride of each layer."""
    padding: Literal["valid", "same"] = "valid"
    hidden: tuple[Count, ...] = (64, 64)
    dropout: tuple[Rate, ...] = ()
    """One rate for each hidden layer."""
    activation: Literal["relu", "tanh"] = "relu"
    layer_norm: bool = False
    initializer: Literal["uniform", "orthogonal"] = "uniform"

    log_every: Count = 1_000
    eval_every: Natural = 10_000
    """Steps between greedy evaluations, which choose the best policy. With 0, training returns choose it."""
    eval_share: Weight = 0.0
    """Put evaluations off, so that they take at most this many steps for each of training. 0 is no limit."""
    eval_episodes: Count = 10
    eval_max_steps: Count = 5_000
    """Where those episodes are cut: a poor greedy policy may never end one."""
    stop_return: float | None = None
    """Stop once the score that chooses the best policy reaches this."""
    checkpoint_seconds: Weight = 60.0

    @property
    def rollout_size(self) -> int:
        return self.num_envs * self.rollout_steps


S = TypeVar("S", bound=Settings)


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Lay values over each other, the last on top. `env.NAME` keys and `env` tables join key by key."""
    merged: dict[str, Any] = {"env": {}}
    for layer in layers:
        for key, value in layer.items():
            if key.startswith("env."):
                merged["env"][key.removeprefix("env.")] = _literal(value)
            elif key != "env":
                merged[key] = value
            elif isinstance(value, Mapping):
                merged["env"].update(value)
            else:
                raise UsageError("give the environment's arguments one by one, as env.NAME=VALUE")
    return merged


def read_settings(kind: type[S], values: Mapping[str, Any]) -> S:
    """Check names, types and ranges. A value may be text, as it comes from the command line."""
    hints = get_type_hints(kind, include_extras=True)
    if loose := hints.keys() - {each.name for each in fields(kind)}:
        raise UsageError(f"{kind.__name__} needs @dataclass(frozen=True), or {min(loose)} is no setting")
    checked = merge(values)
    for name, value in checked.items():
        if name not in hints and (ours := _OTHER_NAMES.get(name)) in hints:
            raise UsageError(f"unknown setting `{name}`; here that is `{ours}`")
        if name not in hints:
            raise unknown("setting", name, hints)
        try:
            checked[name] = _convert(value if hints[name] is str else _literal(value), hints[name])
        except (TypeError, ValueError, OverflowError):
            raise UsageError(f"the setting {name} must be {_describe(hints[name])}, not {value!r}") from None
    return kind(**checked)


def _literal(value: Any) -> Any:
    """What a piece of text stands for: `1e-3`, `off`, `64,64`, `[[16,8,4]]`, or else itself."""
    if not isinstance(value, str):
        return value
    words = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False, "none": None}
    if value.lower() in words:
        return words[value.lower()]
    for parse in (int, float, json.loads, lambda text: json.loads(f"[{text}]")):
        try:
            return parse(value)
        except ValueError:
            continue
    return value


def _convert(value: Any, hint: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return None if value is None else _convert(value, arguments[0])
    if origin is tuple:
        items = list(value) if isinstance(value, list | tuple) else [value]
        hints = arguments[:1] * len(items) if arguments[-1] is ... else arguments
        return tuple(_convert(item, each) for item, each in zip(items, hints, strict=True))
    if origin is Annotated:
        valid = arguments[2](value := _convert(value, arguments[0]))
    elif origin is Literal:
        valid = value in arguments
    elif hint is str:
        valid = isinstance(value, str)
    elif origin is dict:
        valid, value = True, json.loads(json.dumps(value))  # as a run folder will give it back
    else:
        valid = math.isfinite(value) and hint(value) == value and (hint is bool or type(value) is not bool)
        value = hint(value)
    if not valid:
        raise ValueError(value)
    return value


def _describe(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return str(arguments[1])
    if origin is Literal:
        return " or ".join(arguments)
    if origin in (Union, UnionType):
        return f"{_describe(arguments[0])} or none"
    if origin is tuple:
        length = "" if arguments[-1] is ... else f" of {len(arguments)}"
        return f"a list{length}, each {_describe(arguments[0])}"
    return {bool: "true or false", float: "a number", int: "a whole number", str: "text"}.get(
        hint, "a table of plain values"
    )
