"""Which files to check: those that are named, and those in the named folders that nothing excludes."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from tapewright.errors import UsageError
from tapewright.findings import NotChecked
from tapewright.settings.git import Ignored, ignored_in, repository_of
from tapewright.settings.pyproject import Settings
from tapewright.settings.silencing import Silencer
from tapewright.source.document import display_path
from tapewright.source.ownership import INSTALL_FOLDERS

_SUFFIXES = (".py", ".pyw", ".ipynb")
_NEVER_SOURCE = {
    *(".git", ".hg", ".svn"),
    *(".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__"),
    *(".eggs", ".nox", ".tox", ".venv", "venv", "__pypackages__", "node_modules"),
    *INSTALL_FOLDERS,
}
_BUILD_OUTPUT = {"_build", "dist"}  # unless it is a package, as one for distributed training may be
_DEPTH_WITHOUT_A_ROOT = 2


class _Folder(NamedTuple):
    path: Path
    real: str
    """With links resolved."""
    ignored: Ignored | None
    """None where Git has yet to be asked."""
    settings: Settings


def discover(
    paths: Iterable[Path], silencer: Silencer, *, force_exclude: bool
) -> Iterator[Path | NotChecked]:
    """As in Ruff, a file that is named is checked even if it is excluded, unless `force_exclude` is set."""
    for path in map(silencer.absolute, paths):
        if not os.path.exists(path):  # noqa: PTH110  (unlike `Path.exists`, it never raises)
            raise UsageError(f"no such file or folder: {display_path(path)}")
        if force_exclude and is_excluded(path, silencer):
            continue
        if path.is_dir():
            yield from walk(path, silencer)
        else:
            yield path


def is_excluded(path: Path, silencer: Silencer) -> bool:
    return silencer.settings(path.parent).excludes(path, folder=path.is_dir())


def surroundings(folder: Path) -> tuple[Path, float] | None:
    """Where to look for the files that import from this folder, and how many levels down.

    That is its project. With no sign of one it is only the neighbourhood, and never a whole home folder.
    """
    if not INSTALL_FOLDERS.isdisjoint(folder.parts):
        return None
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111  (it never raises)
    above = [up for up in (folder, *folder.parents) if not home.is_relative_to(up)]
    marked = (
        up for up in above if any(os.path.lexists(up / mark) for mark in ("pyproject.toml", "setup.py"))
    )
    repository = repository_of(folder)
    if root := repository if repository in above else next(marked, None):
        return root, math.inf
    packages = list(takewhile(lambda up: os.path.lexists(up / "__init__.py"), above))
    near = [up for up in above if up in (folder, Path.cwd(), *packages, *(each.parent for each in packages))]
    return (near[-1], above.index(near[-1]) + _DEPTH_WITHOUT_A_ROOT) if near else None


def walk(top: Path, silencer: Silencer, depth: float = math.inf) -> Iterator[Path | NotChecked]:
    """A linked folder is followed, once. Links come last, so that a folder goes by its own name."""
    root = _Folder(top, os.path.realpath(top), None, silencer.settings(top))
    pending, links = [root], list[_Folder]()
    visited = {str(above) for above in Path(root.real).parents}
    is_wanted = is_excluded(top, silencer)  # it was named, though the settings exclude it and all within it
    while pending or links:
        folder, real, ignored, settings = pending.pop() if pending else links.pop(0)
        if real in visited:
            continue
        visited.add(real)
        try:
            entries = sorted(os.scandir(folder), key=attrgetter("name"))
        except OSError as error:
            yield NotChecked(display_path(folder), f"cannot be listed: {error.strerror}")
            continue
        names = {entry.name for entry in entries}
        is_output = folder.name in _BUILD_OUTPUT and "__init__.py" not in names
        if folder != top and ("pyvenv.cfg" in names or is_output):
            continue
        if ignored is None or ".git" in names:
            ignored = ignored_in(folder)
        ignored = ignored.within(folder, names)
        settings = silencer.settings(folder) if "pyproject.toml" in names else settings
        below: list[_Folder] = []
        deep = len(folder.parts) - len(top.parts) < depth
        for entry in entries:
            is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
            name = entry.name
            if deep and name not in _NEVER_SOURCE if is_folder else name.lower().endswith(_SUFFIXES):
                path = folder / name
                is_left_out = not is_wanted and settings.excludes(path, folder=is_folder)
                if is_left_out or ignored.has(path, folder=is_folder):
                    continue
                if not is_folder:
                    yield path
                elif entry.is_symlink():
                    links.append(_Folder(path, os.path.realpath(path), ignored.past_a_link(), settings))
                else:
                    below.append(_Folder(path, f"{real}{os.sep}{name}", ignored, settings))
        pending.extend(reversed(below))
