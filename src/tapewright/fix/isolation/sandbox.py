"""What every way of isolating has in common."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Collection
from pathlib import Path
from typing import ClassVar

_ACCELERATORS = re.compile(r"nvidia.*|kfd|dxg|accel.*")
_HARMLESS = ("null", "zero", "full", "random", "urandom", "dri")


class Sandbox:
    """This one isolates nothing. The methods are called in the order in which they stand."""

    is_private: ClassVar[bool] = False
    """Whether writes under the working folder go to a copy."""

    def __init__(self, scratch: Path, *, network: bool) -> None:
        self.scratch, self.network = scratch, network

    def shield_worker(self) -> None:
        """Once, in the process from which trials are forked. Even importing a framework may write a file."""

    def prepare(self, folder: Path, writable: Collection[Path]) -> None:
        """In a trial's keeper: a fresh view of the files, with `folder` as the working one.

        A sandbox may be unable to let every file be written. It then makes sure of those in `writable`.
        """
        os.chdir(folder)

    def confine(self) -> None:
        """In the trial, before the script starts."""

    def clean_up(self) -> None:
        """In the keeper, when nothing of the trial is left running."""

    def real(self, path: Path) -> Path:
        """The user's file for which an absolute path in the trial stands."""
        return path

    def rehearse(self) -> None:
        """Raises OSError if this system does not allow it."""
        self.shield_worker()
        self.prepare(Path("/"), ())
        self.confine()


def accelerators() -> list[Path]:
    return [device for device in Path("/dev").iterdir() if _ACCELERATORS.fullmatch(device.name)]


def open_devices() -> list[Path]:
    """A disk, a camera or a robot's serial port is out of a trial's reach."""
    return [*filter(Path.exists, (Path("/dev", name) for name in _HARMLESS)), *accelerators()]


def grant_as_on(real: Path, copy: Path) -> None:
    """The copy is ours, so its owner gets the access that we have to the real one, whoever owns that."""
    access = sum(bit for bit in (os.R_OK, os.W_OK, os.X_OK) if os.access(real, bit))
    status = real.stat()
    copy.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXU | access << 6)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
