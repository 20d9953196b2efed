"""`init_from`: a new run that begins with another's weights and normalisers."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

import numpy as np

from tapewright.errors import UsageError
from tapewright.rl.algorithms import Algorithm
from tapewright.rl.algorithms.lookup import Kind
from tapewright.rl.common import State, log
from tapewright.rl.interaction.spaces import without_bounds
from tapewright.rl.networks.network import assign
from tapewright.rl.runs.archive import reading
from tapewright.rl.runs.folder import Record, RunFolder

_OF_THE_WEIGHTS = """convolutions padding hidden dropout activation layer_norm dueling shared_torso baseline
    target_network normalize_observations action_mask gamma reward_scale clip_rewards normalize_rewards
    reward_size centre_on"""
"""These decide their shapes, or what their numbers mean."""
_OUTPUTS = {
    **dict.fromkeys(["reinforce", "ppo"], "a distribution"),
    **dict.fromkeys(["dqn", "online-dqn"], "values"),
    **dict.fromkeys(["ddpg", "td3"], "an action"),
    "sac": "a squashed distribution",
}


def inherited_settings(source: Record, kind: Kind) -> dict[str, Any]:
    """A trained policy also explores as it did at its end, and not from wholly random actions."""
    values = {"dueling": False, "reward_size": 0.0, "centre_on": None} | {
        name: source.settings[name] for name in _OF_THE_WEIGHTS.split() if name in source.settings
    }
    own = {each.name for each in fields(kind.settings_type)}
    return {name: value for name, value in (values | {"exploration_fraction": 0.0}).items() if name in own}


def start_from(source: RunFolder, agent: Algorithm[Any], planned: Record) -> None:
    """The best policy, and the other networks of the last checkpoint. Optimizers and replay start afresh."""
    record, best = source.record(), source.policy("best")
    try:
        _require_alike(record, planned)
        checkpoint = source.load_checkpoint(tidies=False) if record.algorithm == planned.algorithm else None
        with reading(source.path):
            is_whole = bool(checkpoint and _take_networks(agent, checkpoint["agent"]))
            agent.policy.restore(best)
            agent.networks.normalizer.carry_on(max(int(best["step"]), 1))
    except UsageError as error:
        raise UsageError(f"cannot start from {source.path}: {error}") from None
    own = agent.policy.network
    others = [each for each in agent.networks.made if each.name not in (own.name, f"target_{own.name}")]
    for target in (each for each in agent.networks.made if each.name == f"target_{own.name}"):
        target.follow(own)
    if others and not is_whole:
        names = ", ".join(each.name for each in others if not each.name.startswith("target_"))
        log.warning(
            "%s has no checkpoint that fits, so only its policy is taken, and not: %s", source.path, names
        )
    agent.is_pretrained = True


def _require_alike(source: Record, planned: Record) -> None:
    """A Box's bounds may change, as they do when a task is made harder."""
    for what in ("observation_space", "action_space"):
        if without_bounds(vars(source)[what]) != without_bounds(vars(planned)[what]):
            raise UsageError(f"its {what.replace('_', ' ')} has another shape or type")
    if source.custom_network and not planned.custom_network:
        raise UsageError(f"it was trained with the network {source.custom_network!r}, so give --network too")
    outputs = [_OUTPUTS.get(each.algorithm) for each in (source, planned)]
    if all(outputs) and len(set(outputs)) > 1:
        raise UsageError(f"a policy of {source.algorithm} is not of the kind that {planned.algorithm} trains")


def _take_networks(agent: Algorithm[Any], stored: State) -> bool:
    variables, values = agent.network_variables(), stored["variables"]
    shapes = [tuple(each.shape) for each in (*variables, *agent.learner.variables)]
    if shapes != list(map(np.shape, values)):
        return False
    assign(variables, values[: len(variables)])
    if (returns := getattr(agent, "returns", None)) and "returns" in stored["attributes"]:
        returns.restore(returns.state() | {"moments": stored["attributes"]["returns"]["moments"]})
    if vars(agent.settings).get("reward_size"):  # the values are in its units
        agent.reward_factor = stored["attributes"].get("reward_factor")
    return True
