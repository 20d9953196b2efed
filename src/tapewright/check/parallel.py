"""Shares many files out among the machine's cores."""

from __future__ import annotations

import os
import sys
import threading
from pathlib import Path

from tapewright.check.checker import Checked, Checker
from tapewright.source.limits import room_to_work

_FILES_WORTH_A_PROCESS = 100


def check_files(files: list[Path]) -> list[Checked]:
    """One result for each file, in their order."""
    workers = min(_cores(), len(files) // _FILES_WORTH_A_PROCESS)
    if workers < 2:
        return _check_in_turn(files)
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Dealt like cards, since the files that are slow to follow tend to lie together.
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        hands = list(pool.map(_check_in_turn, (files[first::workers] for first in range(workers))))
    return [hands[index % workers][index // workers] for index in range(len(files))]


def _check_in_turn(files: list[Path]) -> list[Checked]:
    with room_to_work():
        return list(map(Checker().check, files))


def _cores() -> int:
    """Those that a fork can use: it is safe only on Linux, and in a process with one thread."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return len(os.sched_getaffinity(0))
