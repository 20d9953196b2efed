"""Which files an output may replace: an earlier output of its own kind, and nothing else."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tapewright.atomic import is_stream, writing
from tapewright.errors import UsageError

# Refused even if empty or absent: an empty `__init__.py` matters, and a new module can hide another.
_SOURCE_SUFFIXES = (".py", ".pyw", ".pyi", ".ipy", ".ipynb", ".toml")


class Kind(NamedTuple):
    name: str
    pattern: bytes
    """A regular expression that each file of this kind matches from its start, whichever release wrote it."""


def require_replaceable(path: Path, kind: Kind, inputs: Iterable[str | Path] = ()) -> None:
    """Raise UsageError unless writing to `path` can succeed, and would destroy nothing of the user's."""
    with writing(path):
        if objection := _objection(path, kind, inputs):
            raise UsageError(f"cannot write the {kind.name} to {path}: {objection}")


def _objection(path: Path, kind: Kind, inputs: Iterable[str | Path]) -> str | None:
    streams = is_stream(path)
    if streams and not path.is_file():
        return None
    file = path.resolve()
    if any(_is_same(file, other) for other in inputs):
        return "it is an input of this command; name another file"
    if any(each.suffix.lower() in _SOURCE_SUFFIXES for each in (path, file)):
        return "that would overwrite source code or settings; name another file"
    if streams:
        return None
    if file.exists():
        if not file.is_file():
            return "it is a folder" if file.is_dir() else "it is not a regular file"
        if file.stat().st_size and not _is_of_kind(file, kind):
            return (
                f"that would overwrite a file that is not an earlier {kind.name}; name another, or remove it"
            )
        if not os.access(file, os.W_OK):
            return "it is read-only"
    folder = next(parent for parent in file.parents if parent.exists())
    return None if os.access(folder, os.W_OK) else f"{folder} is not writable"


def _is_same(file: Path, other: str | Path) -> bool:
    try:
        return file.samefile(other)
    except (OSError, ValueError):  # one is missing, or `other` is an argument that is no path at all
        return False


def _is_of_kind(file: Path, kind: Kind) -> bool:
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(re.match(kind.pattern, content))
