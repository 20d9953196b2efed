"""Keeps a trial from changing anything outside itself, with the best that the operating system offers."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from tapewright.fix.isolation.sandbox import Sandbox


def best_sandbox(scratch: Path, *, network: bool) -> Sandbox:
    """Raises OSError, with the reasons, where there is none."""
    if sys.platform != "linux":
        raise OSError("only Linux offers a way")
    from tapewright.fix.isolation.landlock import Landlock
    from tapewright.fix.isolation.overlay import Overlay

    reasons = []
    for kind in (Overlay, Landlock):
        sandbox = kind(scratch, network=network)
        if not (reason := _failure_of(sandbox.rehearse)):
            return sandbox
        reasons.append(f"{kind.__name__.lower()}: {reason}")
    raise OSError("; ".join(reasons))


def _failure_of(work: Callable[[], None]) -> str:
    """In a process of its own, since isolation cannot be undone."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            work()
        except BaseException as error:
            os.write(writing, str(error).encode())
            os._exit(1)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as stream:
        reason = stream.read()
    status = os.waitpid(child, 0)[1]
    return reason or ("the attempt was killed" if status else "")
