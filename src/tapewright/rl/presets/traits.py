"""What an environment is like, as far as the general defaults care. Its id plays no part."""

from __future__ import annotations

from math import prod

from gymnasium.spaces import Discrete

from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.observations import Observations

FEW_INPUTS = 10


def traits(
    observations: Observations, actions: Actions, *, is_batched: bool, is_default_network: bool
) -> list[str]:
    """Each stands in for ENV in some tables of presets. A later one's settings lie over an earlier one's."""
    has_images = observations.images or observations.holds_images
    holds = {
        "<numbers>": not has_images,
        "<default network>": not has_images and is_default_network,
        "<few>": prod(observations.shape) <= FEW_INPUTS,
        "<continuous>": not has_images and bool(actions.continuous),
        "<batched>": not has_images and is_batched,
        "<states>": isinstance(observations.space, Discrete),
        "<heavy>": observations.are_heavy and is_default_network,
        "<pixels>": has_images,
        "<mixed>": observations.holds_images,
    }
    return [trait for trait in holds if holds[trait]]
