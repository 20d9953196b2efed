"""From the environment's observations to the one array that rollouts and replay hold.

Encoding takes a batch and an array module, `xp`: NumPy when acting, and TensorFlow's NumPy API when a policy
becomes a graph. So the two cannot drift apart.
"""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Space

from tapewright.errors import UsageError
from tapewright.rl.common import Array, NotFiniteError
from tapewright.rl.interaction.spaces import choices_of, leaf_values, leaves_of, limited, parts_of
from tapewright.rl.settings import Settings

SMALLEST_IMAGE = 36
"""The default convolutions fit images from this many pixels a side."""


class Observations:
    """Turns raw observations into one array. Boxes keep their shape; everything else becomes a vector."""

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.pixels = is_pixels(space)
        self.shape: tuple[int, ...] = (limited(flat_size(space)),)
        self.dtype: np.dtype[Any] = np.dtype(np.float32)
        self.channels_first = False
        if isinstance(space, spaces.Box) and space.shape:
            self.shape = space.shape
            if space.dtype.itemsize == 1:  # images and boards stay bytes until a network reads them
                self.dtype = space.dtype
            if self.pixels and len(self.shape) == 2:
                self.shape += (1,)
            elif self.pixels and len(self.shape) == 3 and self.shape[0] < min(self.shape[1:]):
                self.channels_first, self.shape = True, (*self.shape[1:], self.shape[0])
        self.images = self.pixels and len(self.shape) == 3 and min(self.shape[:2]) >= SMALLEST_IMAGE
        self.input_shape = self.shape
        """Of what a network is given."""

    @property
    def holds_images(self) -> bool:
        """Whether it is a Dict or a Tuple with an image among its parts."""
        parts = [part for part in leaves_of(self.space) if part is not self.space]
        return any(Observations(part).images for part in parts)

    @property
    def are_heavy(self) -> bool:
        """Many, or declared to be large. Many environments write a huge bound where they mean none."""
        parts = [part for part in leaves_of(self.space) if isinstance(part, spaces.Box)]
        bounds = [np.abs(bound.astype(np.float64)) for part in parts for bound in (part.low, part.high)]
        return sum(bound.size for bound in bounds[::2]) >= 256 or any(
            ((b >= 100) & (b < 1e30)).any() for b in bounds
        )

    def encode(self, batch: Any, xp: Any = np) -> Any:
        if not isinstance(self.space, spaces.Box):
            return flatten(self.space, batch, xp)
        batch = xp.asarray(batch, self.dtype)
        if self.channels_first:
            batch = xp.transpose(batch, (0, 2, 3, 1))
        return xp.reshape(batch, (-1, *self.shape))

    def examples(self, count: int) -> Array:
        """Made-up encoded observations, for building and checking networks."""
        rng, shape = np.random.default_rng(0), (count, *self.shape)
        if self.dtype == np.float32:
            return rng.uniform(-1, 1, shape).astype(np.float32)
        return rng.integers(0, 256 if self.pixels else 2, shape).astype(self.dtype)

    def input_space(self, is_normalized: bool) -> spaces.Box:
        """What a network is really fed."""
        space, shape = self.space, self.input_shape
        if is_normalized or not isinstance(space, spaces.Box) or prod(shape) != prod(space.shape):
            return spaces.Box(-np.inf, np.inf, shape)
        if self.pixels:
            return spaces.Box(0.0, 1.0, shape)
        low, high = (bound.astype(np.float32).reshape(shape) for bound in (space.low, space.high))
        return spaces.Box(low, high)


class Mixed(Observations):
    """A Dict or a Tuple with images in it, as a row of bytes: one for a pixel, and four for any other number.

    A network is given the same vector of floats as for any Dict, which would be four times as large to keep.
    """

    def __init__(self, space: Space[Any]) -> None:
        super().__init__(space)
        self.parts = [Observations(part) for part in leaves_of(space)]
        self.sizes = [prod(part.shape) for part in self.parts]
        """Of each part in the vector of floats."""
        self.widths = [size * (1 if p.images else 4) for p, size in zip(self.parts, self.sizes, strict=True)]
        """Likewise in the row of bytes."""
        self.is_pixel = np.repeat([part.images for part in self.parts], self.sizes)
        self.shape, self.dtype = (sum(self.widths),), np.dtype(np.uint8)

    def encode(self, batch: Any, xp: Any = np) -> Any:
        """A graph keeps nothing, so there it gives the floats at once."""
        if xp is not np:
            return super().encode(batch, xp)
        given = zip(self.parts, leaf_values(self.space, batch), strict=True)
        columns = [each if part.images else flatten(part.space, each, np) for part, each in given]
        return self._packed(columns)

    def examples(self, count: int) -> Array:
        return self._packed(
            [
                part.examples(count) if part.images else part.examples(count).astype(np.float32)
                for part in self.parts
            ]
        )

    def other_numbers(self, rows: Array) -> Array:
        """All but the pixels of some encoded observations."""
        return np.ascontiguousarray(rows[:, np.repeat(~self.is_pixel, 4 - 3 * self.is_pixel)]).view(
            np.float32
        )

    def _packed(self, columns: list[Any]) -> Array:
        rows = []
        for part, column in zip(self.parts, columns, strict=True):
            if not (part.images or np.isfinite(column).all()):
                raise NotFiniteError("the environment gave an observation that holds NaN or an infinity")
            column = np.ascontiguousarray(column, np.uint8 if part.images else np.float32)
            rows.append(column.reshape(len(column), -1).view(np.uint8))
        return np.concatenate(rows, axis=1)


class CentredBoard(Observations):
    """A board as seen from the largest cell of one channel, with one more channel for its border.

    What an agent learns about its surroundings then holds wherever it stands. Ye et al., "Rotation,
    Translation, and Cropping for Zero-Shot Generalization", 2020.
    """

    def __init__(self, space: Space[Any], channel: int) -> None:
        super().__init__(space)
        if not isinstance(space, spaces.Box) or len(space.shape) != 3 or self.pixels:
            raise UsageError(f"centre_on needs a board of rows, columns and channels, not pixels or {space}")
        rows, columns, channels = self._board = space.shape
        if channel >= channels:
            raise UsageError(f"centre_on is {channel}, but the board's channels run from 0 to {channels - 1}")
        self.shape = self.input_shape = (2 * rows - 1, 2 * columns - 1, channels + 1)
        limited(prod(self.shape))
        self._channel = channel
        # The board lies in the middle of a canvas, in which any of its cells can be the centre of a view.
        self._margins = [(0, 0), (rows - 1,) * 2, (columns - 1,) * 2, (0, 1)]
        self._edge = np.zeros((3 * rows - 2, 3 * columns - 2, channels + 1), self.dtype)
        self._edge[max(rows - 2, 0) : 2 * rows, max(columns - 2, 0) : 2 * columns, -1] = 1
        self._edge[rows - 1 : 2 * rows - 1, columns - 1 : 2 * columns - 1] = 0
        cells = np.arange(prod(self._edge.shape[:2])).reshape(self._edge.shape[:2])
        self._corners, self._view = (
            cells[:rows, :columns].ravel(),
            cells[: self.shape[0], : self.shape[1]].ravel(),
        )

    def encode(self, batch: Any, xp: Any = np) -> Any:
        dtype = self.dtype if xp is np else np.dtype(np.float32)
        boards = xp.reshape(xp.asarray(batch, dtype), (-1, *self._board))
        centres = xp.argmax(xp.reshape(boards[..., self._channel], (-1, len(self._corners))), axis=1)
        canvases = xp.pad(boards, self._margins, "constant") + self._edge.astype(dtype)
        starts = (xp.cumsum(xp.ones_like(centres)) - 1) * prod(self._edge.shape[:2])
        cells = (starts + xp.take(self._corners, centres))[:, None] + self._view
        return xp.reshape(
            xp.take(xp.reshape(canvases, (-1, self.shape[2])), cells, axis=0), (-1, *self.shape)
        )


def observations_of(space: Space[Any], settings: Settings) -> Observations:
    """Without convolutions, the images in a Dict are numbers like any other."""
    if settings.centre_on is not None:
        return CentredBoard(space, settings.centre_on)
    plain = Observations(space)
    return Mixed(space) if settings.convolutions and plain.holds_images else plain


def is_pixels(space: Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and bool((space.high == 255).all())


def flat_size(space: Space[Any]) -> int:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return sum(flat_size(part) for _, part in parts_of(space))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return sum(choices_of(space))
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return prod(space.shape)
    raise UsageError(f"observations must be Box, Discrete or a Dict or Tuple of those, not {space}")


def flatten(space: Space[Any], batch: Any, xp: Any) -> Any:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return xp.concatenate([flatten(part, batch[key], xp) for key, part in parts_of(space)], axis=1)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = choices_of(space)
        index = xp.reshape(xp.asarray(batch, np.int64), (-1, len(choices))) - np.ravel(space.start)
        one_hot = [xp.equal(index[:, i : i + 1], np.arange(count)) for i, count in enumerate(choices)]
        return xp.asarray(xp.concatenate(one_hot, axis=1), np.float32)
    flat = xp.reshape(xp.asarray(batch, np.float32), (-1, flat_size(space)))
    return flat / 255.0 if is_pixels(space) else flat
