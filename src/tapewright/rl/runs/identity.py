"""Whether two runs were on one environment. A function's name does not tell: every lambda has the same."""

from __future__ import annotations

import numpy as np

from tapewright.rl.runs.folder import Record


def title(record: Record) -> str:
    """Such as `TransformReward(CartPole-v1)`."""
    names = [name for name in record.identity["layers"] if name != "TimeLimit"] if record.identity else []
    return "(".join(names) + ")" * (len(names) - 1) if names else record.env


def same_environment(one: Record, other: Record) -> bool:
    return difference(one, other) is None


def difference(old: Record, new: Record) -> str | None:
    """The first thing that tells their environments apart."""
    if not (old.identity and new.identity):
        if old.env != new.env:
            return f"env was {old.env!r} and is now {new.env!r}"
    elif old.identity["layers"] != new.identity["layers"]:
        return f"env was made of {old.identity['layers']} and is now of {new.identity['layers']}"
    if (old.observation_space, old.action_space) != (new.observation_space, new.action_space):
        return "the environment had other spaces"
    if not (old.identity and new.identity) or old.settings.get("env") != new.settings.get("env"):
        return None  # one environment with two settings, which are compared as settings
    if old.seed != new.seed and (old.identity["is_drawn"] or new.identity["is_drawn"]):
        return None  # each seed makes it a little differently
    for name, was in old.identity["arguments"].items():
        if (now := new.identity["arguments"].get(name, was)) != was:
            return f"the environment's {name.partition('.')[2]} was {was} and is now {now}"
    first, second = (np.array(each["behaviour"] or [], float) for each in (old.identity, new.identity))
    if first.size and first.shape == second.shape and not np.allclose(first, second, rtol=1e-3, atol=1e-4):
        return "the environment gives other rewards or observations for the same seed and actions"
    return None
