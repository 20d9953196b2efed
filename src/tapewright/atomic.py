"""The one way in which the package replaces a file: a reader finds the earlier one or the new one, whole."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tapewright.errors import UsageError

DRAFTS = ".*.partial"
"""Matches the temporary files, which only a process that is killed leaves behind."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` once it is complete and on the disk.

    The file keeps its permissions, and a link to it stays a link. Raises UsageError if it cannot be written.
    """
    with writing(path), path.open("ab") if is_stream(path) else _draft_of(path.resolve()) as stream:
        yield stream


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a full disk or a refused write."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"cannot write {path}: {error.strerror or error}; what was saved before is unchanged"
        ) from None


def is_stream(path: Path) -> bool:
    """A device, a pipe or an open descriptor such as /dev/stdout: written to, and never replaced."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    if path.parent.resolve() == Path("/dev/fd").resolve():
        return True
    if path.is_symlink():
        return is_stream(path.parent / path.readlink())
    return not stat.S_ISREG(mode) and not stat.S_ISDIR(mode)


@contextmanager
def _draft_of(file: Path) -> Iterator[BinaryIO]:
    if file.exists() and not os.access(file, os.W_OK):  # a rename would get round the protection
        raise PermissionError(errno.EACCES, "it is read-only")
    draft = file.with_name(DRAFTS.replace("*", os.urandom(8).hex()))
    stream = draft.open("xb")  # unlike `tempfile`, this gives the mode that any new file gets
    try:
        with stream:
            if file.exists():
                _inherit(draft, file.stat())
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _inherit(draft: Path, earlier: os.stat_result) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # anyone may keep a group that they are in, but only root the owner
            os.chown(draft, -1, earlier.st_gid)
            os.chown(draft, earlier.st_uid, -1)
    draft.chmod(stat.S_IMODE(earlier.st_mode))
