"""Rebuilds a policy and its environment from a run folder, and runs no code that the folder names."""

from __future__ import annotations

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.algorithms import find_algorithm
from tapewright.rl.common import State
from tapewright.rl.interaction.environments import Environments
from tapewright.rl.interaction.source import EnvLike, EnvSource
from tapewright.rl.interaction.spaces import Actions, Observations, rebuild_space
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.networks.defaults import MOST_WEIGHTS
from tapewright.rl.networks.factory import Networks
from tapewright.rl.plan import require_network
from tapewright.rl.policy import Policy
from tapewright.rl.runs.archive import reading
from tapewright.rl.runs.folder import PathLike, Record, RunFolder, Which
from tapewright.rl.settings import read_settings


def load(run: PathLike, *, which: Which = "best", network: NetworkFunction | str | None = None) -> Policy:
    """The best or the latest policy of a run. One that was trained with `network` needs it again."""
    folder = RunFolder(run)
    record = folder.record()
    require_network(record, network)
    saved, kind = folder.policy(which), find_algorithm(record.algorithm)
    with reading(folder.path / "run.json"):
        settings = read_settings(kind.settings_type, record.settings)
        observations = Observations(rebuild_space(record.observation_space))
        actions = Actions(rebuild_space(record.action_space))
    networks = Networks(settings, observations, actions, network, most_weights(record, saved))
    policy = kind(settings, networks, seed=0).policy
    with reading(folder.policy_file(which)):
        policy.restore(saved)
    return policy


def most_weights(record: Record, policy: State) -> int:
    """No default network of a run is much larger than its policy, whatever a damaged run.json says."""
    stored = sum(np.size(weight) for weight in policy["weights"])
    return MOST_WEIGHTS if record.custom_network else min(MOST_WEIGHTS, 4 * stored + 2**20)


def environments(record: Record, env: EnvLike | None) -> Environments:
    """Of the environment that the caller names, or else of the run's own if making it imports nothing."""
    if env is None and (record.custom_env or ":" in record.env):
        raise UsageError(
            f"this run was trained on {record.custom_env or record.env!r}, and nothing is imported because a "
            "stored file names it: give it again with --env (in Python, env=)"
        )
    source = EnvSource(record.env if env is None else env)
    if record.format == 1 and source.name == record.env:
        source.as_in_format_1()
    return Environments(source, record.settings, record.seed, keeps_statistics=record.keeps_statistics)
