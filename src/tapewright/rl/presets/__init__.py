"""Tuned settings, read from the TOML files beside this one.

A table is named `[PRESET.ALGORITHM."ENV"]`. ALGORITHM and ENV may be patterns such as `ALE/*`, and
ALGORITHM a list such as `ddpg|td3`. An exact id refines a pattern. ENV may also be one of `traits`.
"""

import sys
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any

from tapewright.rl.common import unknown
from tapewright.rl.settings import merge

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEFAULT = "default"
GENERAL = "general"
"""The default preset without its tables for particular ids."""


@cache
def tables() -> list[tuple[str, str, str, dict[str, Any]]]:
    """Every preset, algorithm and environment, with its settings. Patterns come before exact ids."""
    found = [
        (preset, algorithm, env, values)
        for file in files(__name__).iterdir()
        if file.name.endswith(".toml")
        for preset, algorithms in tomllib.loads(file.read_text(encoding="utf-8")).items()
        for names, envs in algorithms.items()
        for algorithm in names.split("|")
        for env, values in envs.items()
    ]
    return sorted(found, key=lambda table: (set("*?[").isdisjoint(table[2]), table[2]))


def preset_values(preset: str, algorithm: str, env: str) -> dict[str, Any]:
    """The preset's settings for this pair. Only the default preset may have none."""
    if preset == GENERAL:
        return preset_values(DEFAULT, algorithm, "")
    fitting = [
        (name, values)
        for name, owner, pattern, values in tables()
        if fnmatchcase(algorithm, owner) and fnmatchcase(env, pattern)
    ]
    chosen = [values for name, values in fitting if name == preset]
    if not chosen and preset != DEFAULT:
        raise unknown(f"{algorithm} {env} preset", preset, {DEFAULT, GENERAL, *(name for name, _ in fitting)})
    return merge(*chosen)
