"""The one test of what is the user's code, and what is a library's."""

from __future__ import annotations

import csv
import os
import site
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})
_ARCHIVES = (".egg", ".whl")


def is_users(filename: str, own_folders: Iterable[Path] = ()) -> bool:
    """`own_folders` are installed packages that are the user's own, as one started with `-m` is."""
    if filename.startswith("<"):
        return not filename.startswith("<frozen")
    path, is_among_libraries = _located(Path(filename).absolute())
    if any(path.is_relative_to(folder) for folder in own_folders):
        return True
    return not is_among_libraries and not _was_installed(path)


@lru_cache(maxsize=4096)
def _located(absolute: Path) -> tuple[Path, bool]:
    """The real path, and whether it lies where libraries do. This is asked for each function of a file."""
    path = absolute.resolve()
    return path, (
        any(part in INSTALL_FOLDERS or part.endswith(_ARCHIVES) for part in path.parts)
        or path.parent == _scripts_folder()
        or any(path.is_relative_to(folder) for folder in _library_folders())
    )


@cache
def _scripts_folder() -> Path:
    return Path(sysconfig.get_path("scripts")).resolve()


@cache
def _library_folders() -> list[Path]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return [*(Path(folder).resolve() for folder in folders), Path(__file__).resolve().parents[1]]


def _was_installed(path: Path) -> bool:
    """Whether an installer put this very file there. An editable install lists none of its sources."""
    for folder in path.parents:
        with suppress(OSError):
            if path.relative_to(folder).as_posix() in _installed_in(folder, folder.stat().st_mtime_ns):
                return True
    return False


@lru_cache(maxsize=256)
def _installed_in(folder: Path, _changed: int) -> frozenset[str]:
    """The time is part of the key, since a notebook may install more as it runs."""
    files: set[str] = set()
    for name in os.listdir(folder):  # noqa: PTH208  (a folder of data may hold very many)
        if name.endswith(".dist-info"):
            with suppress(OSError, csv.Error):
                record = (folder / name / "RECORD").read_text(encoding="utf-8", errors="replace")
                files.update(row[0] for row in csv.reader(record.splitlines()) if row)
    return frozenset(files)
