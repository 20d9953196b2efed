"""Which files to check: those that are named, and those in the named folders that nothing excludes."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from tapewright.errors import UsageError
from tapewright.findings import NotChecked
from tapewright.findings.settings import Patterns
from tapewright.findings.silencing import Silencer
from tapewright.source.document import display_path

_SUFFIXES = (".py", ".pyw", ".ipynb")
_NEVER_SOURCE = {
    *(".git", ".hg", ".svn"),
    *(".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__"),
    *(".eggs", ".nox", ".tox", ".venv", "venv", "__pypackages__", "node_modules", "site-packages"),
    *("_build", "dist"),
}


def discover(
    paths: Iterable[Path], silencer: Silencer, *, force_exclude: bool
) -> Iterator[Path | NotChecked]:
    """As in Ruff, a file that is named is checked even if it is excluded, unless `force_exclude` is set."""
    for path in map(silencer.absolute, paths):
        if not os.path.exists(path):  # noqa: PTH110  (unlike `Path.exists`, it never raises)
            raise UsageError(f"no such file or folder: {display_path(path)}")
        if force_exclude and silencer.settings(path.parent).excludes(path, folder=path.is_dir()):
            continue
        if path.is_dir():
            inherited = _gitignores_above(path)
            # A folder that is named is wanted, even if Git ignores it.
            yield from _walk(path, [] if _is_ignored(inherited, path, folder=True) else inherited, silencer)
        else:
            yield path


def _walk(top: Path, inherited: list[Patterns], silencer: Silencer) -> Iterator[Path | NotChecked]:
    pending = [(top, inherited)]
    while pending:
        folder, ignores = pending.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            yield NotChecked(display_path(folder), f"cannot be listed: {error.strerror}")
            continue
        names = {entry.name for entry in entries}
        if "pyvenv.cfg" in names and folder != top:
            continue
        ignores = ignores + _patterns(folder, ".gitignore") if ".gitignore" in names else ignores
        settings, below = silencer.settings(folder), []
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name not in _NEVER_SOURCE if is_folder else entry.name.lower().endswith(_SUFFIXES):
                path = folder / entry.name
                if _is_ignored(ignores, path, folder=is_folder) or settings.excludes(path, folder=is_folder):
                    continue
                if is_folder:
                    below.append((path, ignores))
                else:
                    yield path
        pending.extend(reversed(below))


def _gitignores_above(folder: Path) -> list[Patterns]:
    root = next((up for up in (folder, *folder.parents) if (up / ".git").exists()), None)
    above = [up for up in reversed(folder.parents) if root and up.is_relative_to(root)]
    excluded = _patterns(root, ".git/info/exclude") if root else []
    return excluded + [patterns for up in above for patterns in _patterns(up, ".gitignore")]


def _patterns(folder: Path, name: str) -> list[Patterns]:
    try:
        lines = (folder / name).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return []
    return [Patterns(folder, filter(Patterns.is_valid, lines))]  # Git skips a line that it cannot read


def _is_ignored(ignores: list[Patterns], path: Path, *, folder: bool) -> bool:
    verdicts = (patterns.verdict(path, folder=folder) for patterns in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)
