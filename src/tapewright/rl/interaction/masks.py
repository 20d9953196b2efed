"""Action masks: where an environment keeps them, and how they rule choices out.

A batch of masks is booleans of shape (batch, options). A run without masks has them too, with no columns.
"""

from __future__ import annotations

from contextlib import suppress
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from tapewright.errors import UsageError
from tapewright.rl.common import Array
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.layers import layers
from tapewright.rl.interaction.spaces import leaf_values, leaves_of, shown

KEY = "action_mask"
"""In an info, in a Dict observation, and in the metadata of a vector whose masks are to be obeyed."""
ILLEGAL = -1e9
"""The logit or the value of an illegal choice. An infinity would turn into NaN when multiplied by 0."""


def legal(outputs: Any, masks: Any, xp: Any = np) -> Any:
    """Logits or Q-values with the illegal ones out of reach. Outputs beyond the mask stay as they are."""
    if not (width := masks.shape[-1]):
        return outputs
    ruled = xp.where(masks, outputs[:, :width], np.float32(ILLEGAL))
    return ruled if width == outputs.shape[1] else xp.concatenate([ruled, outputs[:, width:]], axis=1)


def is_observed(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Dict) and KEY in space.spaces


def of_single(env: Any, info: dict[str, Any], kind: type = object) -> Any:
    """What one environment offers outside its observation, or None. The outermost wrapper has the say."""
    if KEY in info:
        return info[KEY]
    found = (getattr(each, "action_masks", None) for each in layers(env) if isinstance(each, kind))
    method = next((each for each in found if each is not None), None)
    return method() if callable(method) else method


def observed(space: Any, batch: Any, xp: Any = np) -> Any:
    """Of a batch of observations that hold them, perhaps in a part for each dimension."""
    parts = zip(leaves_of(space[KEY]), leaf_values(space[KEY], batch[KEY]), strict=True)
    return xp.concatenate([xp.reshape(each, (-1, prod(part.shape or ()))) for part, each in parts], axis=1)


def of_vector(vector: Any, observations: Any, info: dict[str, Any]) -> Any:
    if is_observed(space := vector.single_observation_space):
        return observed(space, observations)
    return info[KEY] if KEY in info else asked_of(vector)


def asked_of(vector: Any) -> Any:
    """From the `action_masks` of a vector or of each of its environments, or None."""
    if (own := of_single(vector, {}, VectorEnv)) is not None:
        return own
    inner = vector.unwrapped
    has_them = hasattr(inner, "call") and all(inner.call("has_wrapper_attr", "action_masks"))
    return inner.call("action_masks") if has_them else None


def are_offered(vector: Any) -> bool:
    """As far as can be told without playing."""
    return is_observed(vector.single_observation_space) or any(
        hasattr(e, "action_masks") for e in layers(vector)
    )


def missing(when: str) -> UsageError:
    return UsageError(
        f"action_mask is on, but the environment's {when} gave no mask: put one in info['{KEY}'], "
        f"in an '{KEY}' entry of a Dict observation, or in a method action_masks()"
    )


def conform(actions: Actions, given: Any, count: int) -> Array:
    """As a batch. One environment's may also be a tuple with an array for each dimension, as in Gymnasium."""
    rows = [given] if count == 1 and _is_by_dimension(actions, given) else given
    with suppress(TypeError, ValueError):
        if isinstance(rows, list | tuple) or np.asarray(rows).dtype == object:
            rows = [np.concatenate(row) if _is_by_dimension(actions, row) else row for row in rows]
        masks = np.asarray(rows)
        is_batch = masks.size == count * actions.options and (count == 1 or len(masks) == count)
        if is_batch and masks.dtype.kind in "biuf" and ((masks == 0) | (masks == 1)).all():
            return masks.reshape(count, -1).astype(bool)
    each = f" for each of {count}" if count > 1 else ""
    got = shown(given.tolist() if isinstance(given, np.ndarray) and given.size <= actions.options else given)
    raise UsageError(
        f"expected an action mask of {actions.options} entries{each}, with 1 for a legal choice and 0 for an "
        f"illegal one, got {got}"
    )


def legal_counts(actions: Actions, masks: Array) -> Array:
    """In each dimension."""
    return np.add.reduceat(masks, np.cumsum(actions.choices) - actions.choices, axis=-1, dtype=np.int64)


def dead_ends(actions: Actions, masks: Array) -> Array:
    """Whether each mask leaves some dimension with no choice at all."""
    return np.asarray(~legal_counts(actions, masks).all(axis=1))


def allow(actions: Actions, masks: Array, taken: Array) -> bool:
    starts = np.cumsum(actions.choices) - actions.choices
    return bool(np.take_along_axis(masks, taken[:, : len(starts)].astype(int) + starts, axis=1).all())


def _is_by_dimension(actions: Actions, mask: Any) -> bool:
    is_sequence = isinstance(mask, list | tuple) and len(mask) == len(actions.choices)
    return is_sequence and tuple(map(np.size, mask)) == actions.choices and all(map(np.ndim, mask))
