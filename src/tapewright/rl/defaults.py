"""The settings that a new run begins from, under those that its caller gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tapewright.rl import presets
from tapewright.rl.algorithms.lookup import ALGORITHMS, Kind, family, is_stock
from tapewright.rl.pretraining import inherited_settings
from tapewright.rl.request import Request
from tapewright.rl.runs.folder import RunFolder
from tapewright.rl.settings import merge


def named_defaults(kind: Kind, request: Request, env: str) -> dict[str, Any]:
    """The preset's for this id, and over them what another run hands down."""
    values = _preset(kind, str(request.preset), env)
    if "steps" in request.settings:  # someone who asks for so many steps means to get them
        values.pop("stop_return", None)
    if request.network is not None:  # which was written for the board as it is
        values.pop("centre_on", None)
    if request.init_from is None:
        return values
    return merge(values, inherited_settings(RunFolder(request.init_from).record(), kind))


def general_defaults(
    kind: Kind, request: Request, found: list[str], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The defaults for an environment with these traits. A named preset, such as the Zoo's, goes without."""
    if request.preset not in (presets.DEFAULT, presets.GENERAL):
        return {}
    values = merge(*(_preset(kind, presets.DEFAULT, trait) for trait in found))
    if request.eval_env is not None:  # which would otherwise score only at the end
        values.pop("eval_every", None)
    for exact, adaptive in (("eval_every", "eval_share"), ("reward_scale", "reward_size")):
        if exact in given:
            values.pop(adaptive, None)
    return values


def _preset(kind: Kind, preset: str, env: str) -> dict[str, Any]:
    """A subclass gets those of its stock algorithm, but for the settings that it has its own default for."""
    values = presets.preset_values(preset, name := family(kind) or "custom", env)
    if is_stock(kind) or name == "custom":
        return values
    own, usual = kind.settings_type, ALGORITHMS[name].settings_type
    return {
        key: value for key, value in values.items() if getattr(own, key, None) == getattr(usual, key, None)
    }
