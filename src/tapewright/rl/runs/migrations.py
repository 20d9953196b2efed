"""Brings what earlier formats stored into today's form. The files stay as they are."""

from __future__ import annotations

from typing import Any

import numpy as np

from tapewright.rl.common import State

_ADDED_TO_THE_RECORD: dict[int, State] = {
    2: {"identity": None, "keeps_statistics": False},
    3: {
        **dict.fromkeys(["custom_algorithm", "stock_policy", "eval_env", "custom_eval_env", "init_from"]),
        "reopened_at": 0,
    },
}


def record(data: State) -> State:
    added = [fields for version, fields in _ADDED_TO_THE_RECORD.items() if version > data["format"]]
    return {name: value for fields in added for name, value in fields.items()} | data


def checkpoint(state: State) -> State:
    """Up to format 2, an agent's attributes stood beside the rest, and Adam kept its learning rate."""
    if not state or "attributes" in (agent := state["agent"]):
        return state
    names = {
        "step": "step",
        "rng": "rng",
        "replay": "replay",
        "rate_factor": "rate_factor",
        "rewards": "returns",
    }
    attributes = {new: agent.pop(old) for old, new in names.items() if old in agent}
    agent |= {"attributes": attributes, "variables": _without_rates(agent["variables"])}
    return {"owes_score": False, "reward_statistics": [], "columns": None, "successes": []} | state


def _without_rates(values: list[Any]) -> list[Any]:
    """Each optimizer began with a vector of figures, its count of steps and its rate."""
    forms = [(np.ndim(each), np.asarray(each).dtype.name) for each in values]
    opening = [(1, "float32"), (0, "int64"), (0, "float32")]
    return [each for index, each in enumerate(values) if forms[max(index - 2, 0) : index + 1] != opening]
