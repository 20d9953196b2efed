"""Rebuilds a policy and its environment from a run folder, and runs no code that the folder names."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.algorithms import Algorithm
from tapewright.rl.algorithms.lookup import ALGORITHMS, AlgorithmLike, Kind, find_algorithm, is_stock, stock
from tapewright.rl.common import State
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.environments import Environments
from tapewright.rl.interaction.observations import Observations, observations_of
from tapewright.rl.interaction.source import EnvLike, EnvSource
from tapewright.rl.interaction.spaces import rebuild_space
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.networks.defaults import MOST_WEIGHTS
from tapewright.rl.networks.factory import Networks
from tapewright.rl.policy import Policy
from tapewright.rl.request import require_network
from tapewright.rl.runs.archive import reading
from tapewright.rl.runs.folder import PathLike, Record, RunFolder, Which
from tapewright.rl.settings import Settings, read_settings
from tapewright.rl.user_code import not_imported


def load(
    run: PathLike,
    *,
    which: Which = "best",
    network: NetworkFunction | str | None = None,
    algorithm: AlgorithmLike | None = None,
) -> Policy:
    """The best or the latest policy of a run.

    One that was trained with `network` needs it again. So does one whose `algorithm` has a policy of its own.
    """
    folder = RunFolder(run)
    record = folder.record()
    require_network(record, network)
    saved, kind = folder.policy(which), _builder(record, algorithm)
    with reading(folder.path / "run.json"):
        settings, observations, actions = _described(record, kind)
    networks = Networks(settings, observations, actions, network, most_weights(record, saved))
    policy = kind(settings, networks, seed=0).policy
    with reading(folder.policy_file(which)):
        policy.restore(saved)
    return policy


def stock_policy(agent: Algorithm[Any], record: Record, network: NetworkFunction | str | None) -> str | None:
    """The name of a stock algorithm that builds the same policy as a user's does, if there is one."""
    own = agent.policy
    saved = own.saved(own.observations.examples(4))
    fitting = [name for name, kind in ALGORITHMS.items() if kind.fits(own.actions)]
    for name in [record.algorithm] if record.algorithm in fitting else fitting:
        with suppress(UsageError):
            settings, observations, actions = _described(record, ALGORITHMS[name])
            twin = ALGORITHMS[name](
                settings, Networks(settings, observations, actions, network), seed=0
            ).policy
            twin.restore(saved)
            if _make_of(twin) == _make_of(own):
                return name
    return None


def _make_of(policy: Policy) -> list[type]:
    return list(map(type, (policy, policy.distribution, *policy.network.stages)))


def _builder(record: Record, algorithm: AlgorithmLike | None) -> Kind:
    if algorithm is not None:
        if (kind := find_algorithm(algorithm)).__name__ != record.custom_algorithm and (
            record.custom_algorithm or kind is not stock(record.algorithm)
        ):
            raise UsageError(f"this run was trained with {record.algorithm_name}, not with {kind.__name__}")
        return kind
    if record.custom_algorithm and not record.stock_policy:
        raise not_imported(f"with {record.custom_algorithm}, which builds a policy of its own", "algorithm")
    return stock(record.stock_policy or record.algorithm)


def _described(record: Record, kind: Kind) -> tuple[Settings, Observations, Actions]:
    values, known = record.settings, {each.name for each in fields(kind.settings_type)}
    if record.custom_algorithm and is_stock(kind):
        values = {name: value for name, value in values.items() if name in known}
    settings = read_settings(kind.settings_type, values)
    space = rebuild_space(record.observation_space)
    observations = observations_of(space, settings)
    return settings, observations, Actions(rebuild_space(record.action_space))


def most_weights(record: Record, policy: State) -> int:
    """No default network of a run is much larger than its policy, whatever a damaged run.json says."""
    stored = sum(np.size(weight) for weight in policy["weights"])
    is_users = record.custom_network or record.custom_algorithm
    return MOST_WEIGHTS if is_users else min(MOST_WEIGHTS, 4 * stored + 2**20)


def environments(record: Record, env: EnvLike | None) -> Environments:
    """Of the environment that the caller names, or else of the run's own if making it imports nothing."""
    if env is None and (record.custom_env or ":" in record.env):
        raise not_imported(f"on {record.custom_env or record.env!r}", "env")
    source = EnvSource(record.env if env is None else env)
    if record.format == 1 and source.name == record.env:
        source.as_in_format_1()
    settings = record.settings | {"workers": 0}
    if record.env != source.name == record.eval_env and not source.is_game:
        settings["env"] = {}  # as when it scored the run
    return Environments(source, settings, record.seed, keeps_statistics=record.keeps_statistics)
