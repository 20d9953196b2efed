"""Shares many files out among the machine's cores."""

from __future__ import annotations

import os
import sys
import threading
from functools import cache
from pathlib import Path

from tapewright.check.checker import Checked, Checker
from tapewright.source.limits import room_to_work

_FILES_WORTH_A_PROCESS = 100
_FILES_IN_A_BATCH = 8


def check_files(files: list[Path]) -> list[Checked]:
    """One result for each file, in their order."""
    workers = min(_cores(), len(files) // _FILES_WORTH_A_PROCESS)
    with room_to_work():
        if workers < 2:
            return list(map(Checker().check, files))
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        # A few at a time, since one file may take as long to follow as a hundred others.
        with ProcessPoolExecutor(workers, get_context("fork")) as pool:
            return list(pool.map(_check_in_worker, files, chunksize=_FILES_IN_A_BATCH))


_checker_of_worker = cache(Checker)  # it keeps the modules that it has parsed


def _check_in_worker(file: Path) -> Checked:
    return _checker_of_worker().check(file)


def _cores() -> int:
    """Those that a fork can use: it is safe only on Linux, and in a process with one thread."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return len(os.sched_getaffinity(0))
