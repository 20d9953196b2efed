"""A scratch copy of a project, in which all that is large, or outside the project, is a link."""

# ruff: noqa: PTH112, PTH113, PTH114

from __future__ import annotations

import os
import shutil
from collections import deque
from collections.abc import Collection
from os.path import isdir, isfile, islink  # unlike those of `Path`, these never raise
from pathlib import Path

from tapewright.fix.isolation.sandbox import grant_as_on

_MOST_ENTRIES, _MOST_BYTES, _MOST_BYTES_EACH = 2000, 50_000_000, 1_000_000


def copy_project(project: Path, writable: Collection[Path], root: Path, *, apart: Path) -> None:
    """Each path stands under `root` as it does under `/`, so that `../data` still leads somewhere.

    The folders nearest the top are copied first, until the limits are reached. Those in `writable` always
    are, and `apart` never is.
    """
    needed = {way for path in (project, *writable) for way in (path, *path.parents)}
    entries, size = 0, 0
    pending, made = deque([Path("/")]), []
    while pending:
        path = pending.popleft()
        copy = root / path.relative_to("/")
        is_wanted = path.is_relative_to(project) and entries < _MOST_ENTRIES and path != apart
        if islink(path):
            target = Path(os.path.realpath(path))
            copy.symlink_to(root / target.relative_to("/"))
        elif isdir(path) and (path in needed or (is_wanted and _is_worth_copying(path))):
            copy.mkdir()
            made.append((path, copy))
            inner = {*_listed(path), *(way for way in needed if way.parent == path != way and way.exists())}
            pending += sorted(inner)
            entries += len(inner) if is_wanted else 0
        elif isfile(path) and os.access(path, os.R_OK) and (path in needed or _fits(path, project, size)):
            size += Path(shutil.copyfile(path, copy)).stat().st_size
            grant_as_on(path, copy)
        else:
            copy.symlink_to(path)
    for path, copy in reversed(made):
        grant_as_on(path, copy)


def _listed(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []


def _is_worth_copying(folder: Path) -> bool:
    is_tooling = folder.name == ".git" or isfile(folder / "pyvenv.cfg")
    return not is_tooling and os.access(folder, os.W_OK) and len(_listed(folder)) <= _MOST_ENTRIES


def _fits(file: Path, project: Path, size: int) -> bool:
    return file.is_relative_to(project) and file.stat().st_size <= min(_MOST_BYTES_EACH, _MOST_BYTES - size)
