"""The private folder through which the processes of one run talk: a plan, and lines of JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

VARIABLE = "TAPEWRIGHT_RUN"
"""In the environment, it names the folder."""


class Plan(NamedTuple):
    """What a child needs to know."""

    python: list[str]
    """The prefix and the version of the one interpreter that is followed."""
    modules: list[str]
    """The top-level packages of the frameworks."""
    folder: str
    """Reports give paths from here."""
    own_folders: list[str]
    max_steps: int | None
    draws: bool


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = Plan(**json.loads((folder / "plan").read_bytes()))
        self._lives = os.open(folder / "lives", os.O_RDWR)
        self._bytes_read = 0

    @classmethod
    def create(cls, folder: Path, plan: Plan) -> Journal:
        (folder / "plan").write_text(json.dumps(plan._asdict()), encoding="ascii")
        (folder / "journal").touch()
        (folder / "lives").touch()
        return cls(folder)

    def write(self, event: str, **details: object) -> None:
        """In one appending write, so that the lines of several processes do not mix."""
        line = json.dumps({"event": event, "pid": os.getpid(), **details}) + "\n"
        # A child may outlive the run.
        with suppress(OSError), (self.folder / "journal").open("ab", buffering=0) as stream:
            stream.write(line.encode())

    def read(self) -> Iterator[dict[str, Any]]:
        """The entries that are new."""
        lines = []
        # The program may have emptied the folder for temporary files.
        with suppress(FileNotFoundError):
            path = self.folder / "journal"
            if path.stat().st_size > self._bytes_read:  # it is polled, and mostly has no news
                with path.open("rb") as stream:
                    stream.seek(self._bytes_read)
                    lines = [line for line in stream if line.endswith(b"\n")]
        self._bytes_read += sum(map(len, lines))
        for line in lines:
            with suppress(ValueError):  # its writer was killed, or the disk was full
                yield json.loads(line)

    # Each process locks the byte at its own id. The system lifts such a lock when the process dies, and no
    # fork inherits it. So neither a zombie nor a stranger that was given the same id counts as alive.

    def show_alive(self) -> None:
        import fcntl

        with suppress(OSError):  # a daemon closes all of its files
            fcntl.lockf(self._lives, fcntl.LOCK_EX, 1, os.getpid())

    def is_alive(self, pid: int) -> bool:
        import fcntl

        try:
            fcntl.lockf(self._lives, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, pid)
            fcntl.lockf(self._lives, fcntl.LOCK_UN, 1, pid)
        except OSError as error:
            return isinstance(error, BlockingIOError | PermissionError)
        return False
