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
from tapewright.rl.algorithms.lookup import ALGORITHMS, Kind, family, find_algorithm, is_stock
from tapewright.rl.common import derive_seed, log
from tapewright.rl.defaults import general_defaults, named_defaults
from tapewright.rl.interaction import masks
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.environments import Environments
from tapewright.rl.interaction.observations import Observations, observations_of
from tapewright.rl.interaction.source import EnvSource
from tapewright.rl.interaction.spaces import describe_space
from tapewright.rl.presets.traits import traits
from tapewright.rl.request import Request, as_stored, require_same_run, require_spaces
from tapewright.rl.runs.folder import Record
from tapewright.rl.settings import Settings, merge, read_settings
from tapewright.rl.user_code import label

MOST_WORKERS, MOST_COPIES, MOST_SAMPLES, MOST_NUMBERS = 2**8, 2**14, 2**26, 2**33


@dataclass(frozen=True)
class Plan:
    kind: Kind
    record: Record
    settings: Settings
    observations: Observations
    envs: Environments
    """The caller closes them."""
    eval_envs: Environments | None
    """These close with the others."""


def make_plan(request: Request, resumed: Record | None = None, *, plays: bool = True) -> Plan:
    """Settings are layered: the algorithm's, those for the spaces, the preset's, then the caller's.

    A `resumed` run's own take the place of the first three, and nothing that the caller gives may differ.
    Unless it `plays` the environment, the plan only shows that the settings are valid.
    """
    kind, source, overrides = find_algorithm(request.algorithm), EnvSource(request.env), request.settings
    if resumed:
        request, base = as_stored(request, kind, source, resumed), resumed.settings
    else:
        request = replace(request, seed=request.seed or 0, preset=request.preset or presets.DEFAULT)
        base = named_defaults(kind, request, source.name)
    if not isinstance(seed := request.seed, int | np.integer) or not 0 <= seed < 2**32:
        raise UsageError(f"the seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}")

    settings = read_settings(kind.settings_type, merge(base, overrides))
    keeps_statistics = resumed.keeps_statistics if resumed else True
    with ExitStack() as failing:
        envs = failing.enter_context(
            Environments(source, vars(settings), int(seed), keeps_statistics=keeps_statistics)
        )
        space, actions = envs.first.single_observation_space, Actions(envs.first.single_action_space)
        _require_fit(kind, settings, actions, source.name)
        if actions.choices and not (settings.action_mask or "action_mask" in overrides or resumed):
            _hint_at_masks(envs, source.name)
        if not resumed:
            is_batched = source.has_own_vector(settings.batched_env) and not settings.workers
            found = traits(
                Observations(space),
                actions,
                is_batched=is_batched,
                is_default_network=request.network is None,
            )
            general = general_defaults(kind, request, found, merge(base, overrides))
            settings = read_settings(kind.settings_type, merge(general, base, overrides))
            settings = _with_a_copy_for_each_worker(settings, overrides)
        observations = observations_of(space, settings)
        _require_room(settings, observations)
        identity = envs.identity() if plays else None
        if plays:
            settings = _fitted(settings, envs, source.name, is_fixed=bool(resumed) or "num_envs" in overrides)
        other = None if request.eval_env is None else EnvSource(request.eval_env)
        record = Record(
            algorithm=family(kind) or "custom",
            env=source.name,
            seed=int(seed),
            preset=str(request.preset),
            settings=asdict(settings),
            custom_env=label(request.env) if source.custom else None,
            custom_network=label(request.network),
            observation_space=describe_space(space),
            action_space=describe_space(actions.space),
            versions={module.__name__: module.__version__ for module in (tf, keras, gymnasium, np)}
            | {"tapewright": version("tapewright"), "python": platform.python_version()},
            identity=identity,
            keeps_statistics=envs.normalizes,
            custom_algorithm=None if is_stock(kind) else kind.__name__,
            eval_env=other.name if other else None,
            custom_eval_env=label(request.eval_env) if other and other.custom else None,
            init_from=None if request.init_from is None else str(request.init_from),
        )
        eval_envs = envs.enter_context(_for_scoring(other, record, settings, plays=plays)) if other else None
        if resumed:
            require_same_run(kind, resumed, record)
        failing.pop_all()
    return Plan(kind, resumed or record, settings, observations, envs, eval_envs)


def _require_fit(kind: Kind, settings: Settings, actions: Actions, env: str) -> None:
    if not kind.fits(actions):
        fitting = ", ".join(name for name, each in ALGORITHMS.items() if each.fits(actions))
        name = family(kind) if is_stock(kind) else kind.__name__
        raise UsageError(
            f"{name} needs a {kind.needs} action space, but {env} has {actions.space}; use {fitting}"
        )
    if settings.action_mask and not actions.choices:
        raise UsageError(f"action_mask rules out discrete choices, but {env} has {actions.space}")


def _hint_at_masks(envs: Environments, name: str) -> None:
    if masks.are_offered(envs.first):
        log.warning("%s offers action masks, which are ignored unless you set action_mask=true", name)


def _with_a_copy_for_each_worker(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    """A rollout keeps its size, and so there are as many updates for each step."""
    if settings.workers <= settings.num_envs:
        return settings
    if "num_envs" in overrides:
        raise UsageError(
            f"{settings.workers} workers need as many environments, but num_envs is {settings.num_envs}"
        )
    shorter = max(1, round(settings.rollout_size / settings.workers))
    steps = settings.rollout_steps if "rollout_steps" in overrides else shorter
    return replace(settings, num_envs=settings.workers, rollout_steps=steps)


def _for_scoring(source: EnvSource, record: Record, settings: Settings, *, plays: bool) -> Environments:
    """The arguments in `env` are training's, but on Atari they also shape the screen."""
    values = vars(settings) | {"env": settings.env if source.is_game else {}}
    with ExitStack() as failing:
        envs = failing.enter_context(Environments(source, values, derive_seed(record.seed, "scoring")))
        try:
            require_spaces(record, envs.first.single_observation_space, envs.first.single_action_space)
            if plays:
                envs.identity()  # it plays a few steps, which shows a fault before any training is spent
        except UsageError as error:
            unshared = "; the env.NAME settings are not passed to it" * bool(settings.env)
            raise UsageError(f"in eval_env, {error}{unshared}") from None
        failing.pop_all()
    return envs


def _fitted(settings: Settings, envs: Environments, name: str, *, is_fixed: bool) -> Settings:
    """With what the environment itself decides. `is_fixed` says that `num_envs` is not ours to change."""
    settings = replace(
        settings,
        num_envs=envs.own_size or settings.num_envs,
        normalize_observations=envs.normalizes or settings.normalize_observations,
    )
    if settings.num_envs == 1 or not (reason := envs.why_alone(settings.num_envs)):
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
    for name, most in (("workers", MOST_WORKERS), ("num_envs", MOST_COPIES), ("eval_episodes", MOST_COPIES)):
        if values[name] > most:
            raise UsageError(f"the setting {name} is {values[name]:,}, past the limit of {most:,}")
    samples = max(
        settings.rollout_size * values.get("epochs", 1),
        values.get("updates", 0) * values.get("batch_size", 0),
    )
    if samples > MOST_SAMPLES or settings.rollout_size * prod(observations.shape) > MOST_NUMBERS:
        raise UsageError(
            "one round is too large: lower num_envs, rollout_steps, epochs, updates or batch_size"
        )
