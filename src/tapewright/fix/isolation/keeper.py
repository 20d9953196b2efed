"""The process that stands over a trial, and sees that nothing of it outlives the trial or `fix`."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from tapewright.fix.isolation import linux


def when_closed(lifeline: int, end: Callable[[], object]) -> None:
    """Only `fix` holds the other end of this pipe, and the system closes it however `fix` ends."""

    def wait() -> None:
        os.read(lifeline, 1)
        end()

    threading.Thread(target=wait, daemon=True).start()


def keep(trial: Callable[[], NoReturn], lifeline: int) -> None:
    """Runs the trial in a child. Returns when that and all that it started are gone."""
    linux.adopt_orphans()
    if not (child := os.fork()):
        linux.die_with_parent()
        os.setsid()  # a signal that the script sends to its own group must not reach us
        trial()
    when_closed(lifeline, lambda: os.kill(child, signal.SIGKILL))
    while os.wait()[0] != child:
        pass
    if os.getpid() == 1:  # of a namespace, which ends with it
        return
    while orphans := _children():
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            if int((status / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(status.name))
    return found
