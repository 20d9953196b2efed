"""From the agent's actions to the environment's. As with observations, `xp` is NumPy or TensorFlow's form."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Space

from tapewright.errors import UsageError
from tapewright.rl.common import Array
from tapewright.rl.interaction.spaces import choices_of, leaves_of, limited, nested


class Actions:
    """The agent's action is a vector: first its choices, counted from 0, and then its continuous numbers.

    For those, -1 and 1 stand for each dimension's own bounds. A dimension without two bounds is not scaled.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space: Any = space
        self._parts = [_Part(part) for part in leaves_of(space)]
        if not self._parts:
            raise UsageError(f"the action space {space} is empty")
        self.choices = tuple(count for part in self._parts for count in part.choices)
        """The number of options in each discrete dimension."""
        self.options = limited(sum(self.choices))
        """Of all those dimensions together, which is the length of a mask."""
        self.size = sum(part.size for part in self._parts)
        self.continuous = self.size - len(self.choices)
        """The number of continuous dimensions."""
        self.bounded = isinstance(space, spaces.Box) and self._parts[0].bounded
        self.is_nested = isinstance(space, spaces.Dict | spaces.Tuple)
        start = 0
        for part in sorted(self._parts, key=lambda part: not part.choices):
            part.columns = slice(start, start := start + part.size)

    def decode(self, batch: Any, xp: Any = np) -> Any:
        if not self.is_nested:
            return self._parts[0].decode(batch, xp)
        return nested(self.space, (part.decode(batch[:, part.columns], xp) for part in self._parts))

    def random(self, count: int, rng: np.random.Generator, masks: Array | None = None) -> Array:
        """With masks, each legal choice is as likely as any other."""
        drawn: list[Array] = []
        if masks is not None and masks.size:
            each = np.split(masks * (1 + rng.random(masks.shape)), np.cumsum(self.choices)[:-1], axis=1)
            drawn.append(np.stack([luck.argmax(axis=1) for luck in each], axis=1).astype(np.int32))
        elif self.choices:
            drawn.append(rng.integers(self.choices, size=(count, len(self.choices)), dtype=np.int32))
        if self.continuous:
            drawn.append(rng.uniform(-1, 1, (count, self.continuous)))
        return np.concatenate(drawn, axis=1, dtype=np.float32 if self.continuous else np.int32)


class _Part:
    """An action space that holds no other."""

    def __init__(self, space: Any) -> None:
        self._space, self.size, self.columns = space, limited(prod(space.shape or ())), slice(None)
        self.choices: tuple[int, ...] = ()
        self.bounded = False
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            self.choices, self._start = choices_of(space), space.start
        elif isinstance(space, spaces.MultiBinary):
            self.choices, self._start = (2,) * self.size, np.int8(0)
        elif isinstance(space, spaces.Box) and space.dtype.kind == "f":
            low, high = space.low.astype(np.float64), space.high.astype(np.float64)
            bounded = (low > -1e30) & (high < 1e30)  # many environments write float32's limit for "none"
            low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
            self._centre = ((high + low) / 2).astype(space.dtype)
            self._radius = ((high - low) / 2).astype(space.dtype)
            self.bounded = bool(bounded.all())
        else:
            raise UsageError(
                "actions must be Discrete, MultiDiscrete, MultiBinary, a Box of floats, or a Dict or Tuple "
                f"of those, not {space}"
            )

    def decode(self, batch: Any, xp: Any) -> Any:
        space = self._space
        batch = xp.reshape(xp.asarray(batch, space.dtype), (-1, *space.shape))
        if not self.choices:
            return xp.minimum(xp.maximum(batch * self._radius + self._centre, space.low), space.high)
        return batch if isinstance(space, spaces.MultiBinary) else batch + self._start
