"""Let a program end as under Python: the same traceback, the same wait for threads, the same status."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

from tapewright.runner.programs import Program
from tapewright.source.hook_frames import unhooked

_OUR_MACHINERY = tuple(
    str(Path(__file__).parent.parent / part) for part in ("runner", "record", "frameworks", "processes")
)
_INTERRUPTED = 130


class Ending(NamedTuple):
    status: int
    error: BaseException | None = None
    """The uncaught exception, which has been printed."""


def run_to_end(program: Program, was_stopped: Callable[[], bool] = lambda: False) -> Ending:
    """`was_stopped` tells whether we ended the program ourselves, which is no failure of its own."""
    try:
        program.run()
        ending = Ending(0)
    except SystemExit as exit:
        ending = Ending(_status(exit.code))
    except BaseException as error:
        ending = Ending(_INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1, error)
    if was_stopped():
        return Ending(0)
    if ending.error is not None:
        _trim(ending.error, _OUR_MACHINERY + program.machinery, set())
        sys.last_value = ending.error  # as Python does; it also shows that the program did not finish
        sys.excepthook(type(ending.error), ending.error, ending.error.__traceback__)
    try:
        threading._shutdown()  # type: ignore[attr-defined]  # Python's own wait for threads and executors
    except KeyboardInterrupt:
        return Ending(0 if was_stopped() else _INTERRUPTED)
    return ending


def _status(code: object) -> int:
    if code is None or isinstance(code, int):
        return int(code or 0)
    print(code, file=sys.stderr)
    return 1


def _trim(error: BaseException | None, machinery: tuple[str, ...], seen: set[int]) -> None:
    """Take our frames out of the traceback, and out of those that it is chained to."""
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    entries: list[TracebackType] = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    kept = set(unhooked((entry.tb_frame for entry in reversed(entries)), machinery))
    error.__traceback__ = None
    for entry in reversed(entries):
        if entry.tb_frame in kept:
            entry.tb_next, error.__traceback__ = error.__traceback__, entry
    _trim(error.__cause__, machinery, seen)
    _trim(error.__context__, machinery, seen)
