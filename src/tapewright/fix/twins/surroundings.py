"""What the user's own code prints, and the time that it reads. Libraries are left alone in both."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from tapewright.record.patches import Patches

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time")
_TICK = 0.01
_MOST_CHARACTERS = 2_000_000
_MESSENGERS = {"logging", "absl", "pprint", "json", "csv"}  # they write what their caller gave them


def overhear(patches: Patches, is_users: Callable[[str], bool], hear: Callable[[str], None]) -> None:
    """`hear` gets each message. A progress bar is a library's, and goes when `predict` does."""
    parts: list[str] = []
    heard = 0

    def write(text: str) -> int:
        nonlocal heard
        frame: FrameType | None = sys._getframe(1)
        while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in _MESSENGERS:
            frame = frame.f_back
        if frame and is_users(frame.f_code.co_filename) and heard < _MOST_CHARACTERS:
            heard += len(text)
            parts.append(text)
            if text.endswith(("\n", "\r")):
                hear("".join(parts).strip())
                parts.clear()
        return len(text)

    for stream in (sys.stdout, sys.stderr):
        patches.replace(stream, "write", write)


def stop_clocks(patches: Patches, is_users: Callable[[str], bool], now: float) -> None:
    """They tick only when read, so that a patch which makes the script faster does not change its output."""

    def read(real: Callable[[], float], unit: Callable[[float], float]) -> float:
        nonlocal now
        if not is_users(sys._getframe(1).f_code.co_filename):
            return real()
        now += _TICK
        return unit(now)

    def sleep(real: Callable[[float], None], seconds: Any) -> None:
        nonlocal now
        if is_users(sys._getframe(1).f_code.co_filename):
            now += seconds
        real(seconds)

    for name in _CLOCKS:
        patches.replace(time, name, partial(read, getattr(time, name), float))
        patches.replace(
            time, f"{name}_ns", partial(read, getattr(time, f"{name}_ns"), lambda s: int(s * 1e9))
        )
    patches.replace(time, "sleep", partial(sleep, time.sleep))
