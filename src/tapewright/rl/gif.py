"""Writes an animated GIF frame by frame. Pillow's own writer keeps every frame until it has seen the last."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from tapewright.rl.common import Array

GIF_RATE = 25
"""Frames a second at most. Browsers slow down a GIF that asks for many more."""
LONGEST = 655_350
"""The most milliseconds that one frame can last."""
LOOP_FOR_EVER = b"!\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"


def write_gif(frames: Iterable[Array], rate: float, file: BinaryIO) -> None:
    """Write frames, of which there is at least one and `rate` come in a second."""
    stride = math.ceil(rate / GIF_RATE)
    pictures = _pictures(islice(frames, 0, None, stride))
    shown = None
    for picture, duration in _stills(pictures, round(1000 * stride / rate)):
        if shown is None:
            height, width, _ = picture.shape
            file.write(b"GIF89a" + struct.pack("<HH3x", width, height) + LOOP_FOR_EVER)
        changed = np.ones(picture.shape[:2], bool) if shown is None else (picture != shown).any(axis=2)
        file.writelines(_patch(picture, changed, duration))
        shown = picture
    file.write(b";")


def _pictures(frames: Iterable[Array]) -> Iterator[Array]:
    """In RGB and all of one size. They are copies, since an environment may draw on one array again."""
    size = None
    for frame in frames:
        image = Image.fromarray(frame).convert("RGB")
        size = size or image.size
        yield np.asarray(image.resize(size))


def _stills(pictures: Iterator[Array], each: int) -> Iterator[tuple[Array, int]]:
    """Each picture that differs from the one before, and the milliseconds for which it stays."""
    still, duration = next(pictures), each
    for picture in pictures:
        if duration + each > LONGEST or not np.array_equal(picture, still):
            yield still, duration
            still, duration = picture, 0
        duration += each
    yield still, duration


def _patch(picture: Array, changed: Array, duration: int) -> list[bytes]:
    """One frame of the file: the box around the changed pixels, in which all others are transparent."""
    left, top, right, bottom = Image.fromarray(changed).getbbox() or (0, 0, 1, 1)
    picture, changed = picture[top:bottom, left:right], changed[top:bottom, left:right]
    image = Image.fromarray(picture).quantize()
    palette, options = image.getpalette() or [], {}
    if (spare := len(palette) // 3) < 256:
        image.putpalette([*palette, 0, 0, 0])
        image.paste(spare, mask=Image.fromarray(~changed))
        options["transparency"] = spare
    return GifImagePlugin.getdata(image, (left, top), duration=duration, include_color_table=True, **options)
