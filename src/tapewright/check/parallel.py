"""Shares many files out among the machine's cores."""

from __future__ import annotations

import os
import sys
import threading
from functools import cache, partial
from pathlib import Path

from tapewright.check.checker import Checked, Checker

_FILES_WORTH_A_PROCESS = 100
_FILES_IN_A_BATCH = 8


def check_files(
    files: list[Path], about: frozenset[str] | None = None, callees: frozenset[str] = frozenset()
) -> list[Checked]:
    """One result for each file, in their order. The rest is as for `Checker`."""
    workers = min(_cores(), len(files) // _FILES_WORTH_A_PROCESS)
    if workers < 2:
        return list(map(Checker(about, callees).check, files))
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # A few at a time, since one file may take as long to follow as a hundred others.
    with ProcessPoolExecutor(workers, get_context("fork")) as pool:
        return list(pool.map(partial(_check_in_worker, about, callees), files, chunksize=_FILES_IN_A_BATCH))


_checker_of_worker = cache(Checker)  # it keeps the modules that it has parsed


def _check_in_worker(about: frozenset[str] | None, callees: frozenset[str], file: Path) -> Checked:
    return _checker_of_worker(about, callees).check(file)


def _cores() -> int:
    """Those that a fork can use: it is safe only on Linux, and in a process with one thread."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return len(os.sched_getaffinity(0))
