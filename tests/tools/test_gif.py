import io
import weakref

import numpy as np
import pytest
from PIL import Image, ImageSequence

from tapewright.rl.gif import write_gif


def moving_square(count):
    """On a background of many colours, and drawn on the same array each time."""
    background = np.random.default_rng(0).choice(np.uint8([0, 80, 160, 240]), (30, 50, 3))
    frame = background.copy()
    for step in range(count):
        frame[:] = background
        frame[5:15, step : step + 10] = (255, step, 0)
        yield frame


def written(frames, rate):
    write_gif(frames, rate, file := io.BytesIO())
    return file


def read(file):
    with Image.open(file) as gif:
        assert gif.info["loop"] == 0
        frames = [
            (np.array(each.convert("RGB")), each.info["duration"]) for each in ImageSequence.Iterator(gif)
        ]
    return tuple(map(list, zip(*frames, strict=True)))


@pytest.mark.parametrize(("rate", "stride", "duration"), [(4, 1, 250), (25, 1, 40), (50, 2, 40), (60, 3, 50)])
def test_pictures_and_durations_come_back(rate, stride, duration):
    pictures, durations = read(written(moving_square(20), rate))
    expected = [frame.copy() for frame in moving_square(20)][::stride]
    np.testing.assert_array_equal(pictures, expected)
    assert durations == [duration] * len(expected)


def test_it_is_about_as_small_as_pillows():
    first, *rest = (Image.fromarray(frame) for frame in moving_square(30))
    first.save(whole := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=100, loop=0)
    assert written(moving_square(30), 10).tell() < 1.1 * whole.tell()


def test_a_still_picture_is_one_frame_for_as_long_as_the_format_allows():
    black, white = np.zeros((4, 4, 3), np.uint8), np.full((4, 4, 3), 255, np.uint8)
    pictures, durations = read(written([black] * 700 + [white] * 2, 1))
    np.testing.assert_array_equal(pictures, [black, black, white])
    assert durations == [655_000, 45_000, 2_000]


def test_a_full_palette_of_greys_and_a_change_of_size():
    greys = np.arange(256, dtype=np.uint8).reshape(16, 16)
    pictures, _ = read(written([greys, greys.T, np.full((8, 8, 4), 255, np.uint8)], 10))
    np.testing.assert_array_equal(np.array(pictures)[..., 1], [greys, greys.T, np.full((16, 16), 255)])


def test_frames_are_written_as_they_come_and_not_kept():
    file, sizes, given = io.BytesIO(), [], []

    def frames():
        for frame in map(np.copy, moving_square(20)):
            assert sum(earlier() is not None for earlier in given) <= 2
            given.append(weakref.ref(frame))
            sizes.append(file.tell())
            yield frame

    write_gif(frames(), 10, file)
    assert len(sizes) == 20
    assert (np.diff(sizes[1:]) > 0).all()
