"""Works out what a call to `train` asks for, and refuses what cannot work before anything is written."""

from __future__ import annotations

import platform
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from math import prod
from typing import Any

import gymnasium
import keras
import numpy as np
import tensorflow as tf

from tapewright.errors import UsageError
from tapewright.rl import presets
from tapewright.rl.algorithms import ALGORITHMS, find_algorithm
from tapewright.rl.common import log
from tapewright.rl.interaction.environments import Environments
from tapewright.rl.interaction.source import EnvLike, EnvSource
from tapewright.rl.interaction.spaces import Actions, Observations, describe_space
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.runs.archive import FORMAT
from tapewright.rl.runs.folder import Record
from tapewright.rl.runs.identity import difference
from tapewright.rl.settings import Settings, merge, read_settings

MOST_COPIES, MOST_SAMPLES, MOST_NUMBERS = 2**14, 2**26, 2**33


@dataclass(frozen=True)
class Plan:
    record: Record
    settings: Settings
    envs: Environments
    """The caller closes them."""


def make_plan(
    algorithm: str,
    env: EnvLike,
    seed: int | None = None,
    preset: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    network: NetworkFunction | str | None = None,
    resumed: Record | None = None,
    *,
    plays: bool = True,
) -> Plan:
    """Settings are layered: the algorithm's, those for the observations, the preset's, then the caller's.

    A `resumed` run's own take the place of the first three, and nothing that the caller gives may differ.
    Unless it `plays` the environment, the plan only shows that the settings are valid.
    """
    kind, source, overrides = find_algorithm(algorithm), EnvSource(env), overrides or {}
    if resumed:
        _require_same({"algorithm": algorithm, "seed": seed, "preset": preset}, vars(resumed))
        if not resumed.identity:
            _require_same({"env": source.name}, vars(resumed))
        if resumed.format == 1:
            source.as_in_format_1()
        require_network(resumed, network)
        seed, preset, base = resumed.seed, resumed.preset, resumed.settings
    else:
        seed, preset = seed or 0, preset or presets.DEFAULT
        base = presets.preset_values(preset, algorithm, source.name)
        if "steps" in overrides:  # someone who asks for so many steps means to get them
            base.pop("stop_return", None)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
        raise UsageError(f"the seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")

    settings = read_settings(kind.settings_type, merge(base, overrides))
    keeps_statistics = resumed.keeps_statistics if resumed else True
    with ExitStack() as failing:
        envs = failing.enter_context(
            Environments(source, vars(settings), seed, keeps_statistics=keeps_statistics)
        )
        observations = Observations(envs.first.single_observation_space)
        actions = Actions(envs.first.single_action_space)
        _require_fit(algorithm, actions, source.name)
        if not resumed:
            general = _for_observations(algorithm, observations, has_network=network is not None)
            settings = read_settings(kind.settings_type, merge(general, base, overrides))
        _require_room(settings, observations)
        identity = envs.identity() if plays else None
        if plays:
            settings = _fitted(settings, envs, source.name, is_fixed=bool(resumed) or "num_envs" in overrides)
        record = Record(
            algorithm=algorithm,
            env=source.name,
            seed=int(seed),
            preset=preset,
            settings=asdict(settings),
            custom_env=_label(env) if source.custom else None,
            custom_network=None if network is None else _label(network),
            observation_space=describe_space(observations.space),
            action_space=describe_space(actions.space),
            versions={module.__name__: module.__version__ for module in (tf, keras, gymnasium, np)}
            | {"tapewright": version("tapewright"), "python": platform.python_version()},
            identity=identity,
            keeps_statistics=envs.normalizes,
            format=resumed.format if resumed else FORMAT,
        )
        if resumed:
            require_same_run(resumed, record)
        failing.pop_all()
    return Plan(record, settings, envs)


def require_same_run(stored: Record, planned: Record) -> None:
    """The stored settings are read again, which fills in those that are newer than the run."""
    settings = read_settings(find_algorithm(stored.algorithm).settings_type, stored.settings)
    _require_same(planned.settings, asdict(settings), none_counts=True)
    if changed := difference(stored, planned):
        raise UsageError(f"cannot resume on another environment: {changed}")


def _require_fit(algorithm: str, actions: Actions, env: str) -> None:
    if not (kind := find_algorithm(algorithm)).fits(actions):
        fitting = ", ".join(name for name in ALGORITHMS if find_algorithm(name).fits(actions))
        raise UsageError(
            f"{algorithm} needs a {kind.needs} action space, but {env} has {actions.space}; use {fitting}"
        )


def _for_observations(algorithm: str, observations: Observations, *, has_network: bool) -> dict[str, Any]:
    kinds = {presets.HEAVY: observations.are_heavy and not has_network, presets.PIXELS: observations.images}
    return merge(*(presets.preset_values(presets.DEFAULT, algorithm, kind) for kind in kinds if kinds[kind]))


def _fitted(settings: Settings, envs: Environments, name: str, *, is_fixed: bool) -> Settings:
    """With what the environment itself decides. `is_fixed` says that `num_envs` is not ours to change."""
    settings = replace(
        settings,
        num_envs=envs.own_size or settings.num_envs,
        normalize_observations=envs.normalizes or settings.normalize_observations,
    )
    if settings.num_envs == 1 or not (reason := envs.why_alone()):
        return settings
    if is_fixed or envs.own_size:
        raise UsageError(
            f"{settings.num_envs} copies of {name} cannot run at once, since {reason}: make them "
            "independent, or use one, with num_envs=1"
        )
    log.warning("training on one copy of %s, since %s", name, reason)
    return replace(settings, num_envs=1, rollout_steps=settings.rollout_size)


def _require_room(settings: Settings, observations: Observations) -> None:
    """A slip of the finger, or a damaged run.json, is not to take the machine down."""
    values = vars(settings)
    for name in ("num_envs", "eval_episodes"):
        if values[name] > MOST_COPIES:
            raise UsageError(f"the setting {name} is {values[name]:,}, past the limit of {MOST_COPIES:,}")
    samples = max(
        settings.rollout_size * values.get("epochs", 1),
        values.get("updates", 0) * values.get("batch_size", 0),
    )
    if samples > MOST_SAMPLES or settings.rollout_size * prod(observations.shape) > MOST_NUMBERS:
        raise UsageError(
            "one round is too large: lower num_envs, rollout_steps, epochs, updates or batch_size"
        )


def require_network(record: Record, network: NetworkFunction | str | None) -> None:
    if record.custom_network and network is None:
        raise UsageError(
            f"this run was trained with the network {record.custom_network!r}, and nothing is imported "
            "because a stored file names it: give it again with --network (in Python, network=)"
        )
    if network is not None and not record.custom_network:
        raise UsageError("this run was trained with the default networks: leave out --network")


def require_spaces(record: Record, observations: gymnasium.Space[Any], actions: gymnasium.Space[Any]) -> None:
    stored = record.observation_space, record.action_space
    if (describe_space(observations), describe_space(actions)) != stored:
        raise UsageError(f"this run was trained on other spaces than {observations} and {actions}")


def _require_same(given: Mapping[str, Any], stored: Mapping[str, Any], none_counts: bool = False) -> None:
    changed = [
        f"{name} was {stored[name]!r} and is now {value!r}"
        for name, value in given.items()
        # How often it is saved does not change a run.
        if (none_counts or value is not None) and value != stored[name] and name != "checkpoint_seconds"
    ]
    if changed:
        raise UsageError(f"cannot resume with changed settings: {'; '.join(changed)}")


def _label(thing: object) -> str:
    return thing if isinstance(thing, str) else getattr(thing, "__qualname__", type(thing).__name__)
