"""What a call to `train` asks for, and whether that agrees with a stored run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import gymnasium

from tapewright.errors import UsageError
from tapewright.rl.algorithms.lookup import AlgorithmLike, Kind, family, is_stock
from tapewright.rl.interaction.source import EnvLike, EnvSource
from tapewright.rl.interaction.spaces import describe_space, rebuild_space, without_bounds
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.runs.folder import PathLike, Record
from tapewright.rl.runs.identity import difference
from tapewright.rl.settings import INCIDENTAL, Settings, read_settings
from tapewright.rl.user_code import not_imported


@dataclass(frozen=True)
class Request:
    """The arguments of `train` that say what a run is."""

    algorithm: AlgorithmLike
    env: EnvLike
    seed: int | None = None
    preset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    network: NetworkFunction | str | None = None
    eval_env: EnvLike | None = None
    init_from: PathLike | None = None


def require_same_run(kind: Kind, stored: Record, planned: Record) -> None:
    """The stored settings are read again, which fills in those that are newer than the run."""
    settings = asdict(read_settings(kind.settings_type, stored.settings))
    given = {name: value for name, value in planned.settings.items() if name not in INCIDENTAL}
    _require_same(given | {"eval_env": planned.eval_env}, settings | {"eval_env": stored.eval_env})
    if changed := difference(stored, planned):
        raise UsageError(f"cannot resume on another environment: {changed}")


def lengthened(stored: Record, overrides: Mapping[str, Any], finished_at: int | None) -> Record | None:
    """The record of a run that is asked for more steps than it was, or than it finished with."""
    if "steps" not in overrides:
        return None
    steps, planned = (
        read_settings(Settings, {"steps": overrides["steps"]}).steps,
        stored.settings.get("steps"),
    )
    if steps == planned or not isinstance(planned, int):
        return None
    if steps <= (finished_at or planned):
        state = f"has trained for {finished_at:,}" if finished_at else f"is to train for {planned:,}"
        raise UsageError(f"cannot resume with steps at {steps:,}: this run {state}, and can only get longer")
    stop = read_settings(Settings, {"stop_return": overrides.get("stop_return")}).stop_return
    settings = stored.settings | {"steps": steps, "stop_return": stop}
    return replace(stored, settings=settings, reopened_at=finished_at or stored.reopened_at)


def as_stored(request: Request, kind: Kind, source: EnvSource, stored: Record) -> Request:
    """With what the caller has left out filled in. What they have given must be the run's own."""
    name = family(kind) if is_stock(kind) else kind.__name__
    given = {"algorithm": name, "seed": request.seed, "preset": request.preset}
    given |= {} if stored.identity else {"env": source.name}
    _require_same(
        {key: value for key, value in given.items() if value is not None},
        vars(stored) | {"algorithm": stored.algorithm_name},
    )
    if stored.format == 1:
        source.as_in_format_1()
    require_network(stored, request.network)
    if request.init_from is not None and not stored.init_from:
        raise UsageError("this run began without --init-from: leave that out, or choose another --out")
    if request.eval_env is None and (stored.custom_eval_env or ":" in (stored.eval_env or "")):
        raise not_imported(f"to be scored on {stored.custom_eval_env!r}", "eval-env")
    eval_env = stored.eval_env if request.eval_env is None else request.eval_env
    return replace(request, seed=stored.seed, preset=stored.preset, eval_env=eval_env)


def require_network(record: Record, network: NetworkFunction | str | None) -> None:
    if record.custom_network and network is None:
        raise not_imported(f"with the network {record.custom_network!r}", "network")
    if network is not None and not record.custom_network:
        raise UsageError("this run was trained with the default networks: leave out --network")


def require_spaces(record: Record, observations: gymnasium.Space[Any], actions: gymnasium.Space[Any]) -> None:
    """An observation's bounds may differ, as they do in a larger version of a task."""
    shapes = map(without_bounds, (describe_space(observations), record.observation_space))
    if next(shapes) != next(shapes) or describe_space(actions) != record.action_space:
        own = " and ".join(
            str(rebuild_space(each)) for each in (record.observation_space, record.action_space)
        )
        raise UsageError(f"this run is for other spaces than {observations} and {actions}: it has {own}")


def _require_same(given: Mapping[str, Any], stored: Mapping[str, Any]) -> None:
    changed = [
        f"{key} was {stored[key]!r} and is now {now!r}" for key, now in given.items() if now != stored[key]
    ]
    if changed:
        raise UsageError(f"cannot resume with changed settings: {'; '.join(changed)}")
