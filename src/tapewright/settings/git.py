"""What Git ignores. Git itself is asked; where it cannot answer, the .gitignore files are read."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from tapewright.settings.patterns import Patterns
from tapewright.source.reading import MAX_SOURCE_BYTES, UnreadableError, read_bytes

# A repository's own settings can name programs: a file monitor, and a way to fetch the objects that it lacks.
_GIT = ("git", "-c", "core.fsmonitor=")
_NO_FETCH = {"GIT_ALLOW_PROTOCOL": ""}
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # they pin one repository


class _Answer(NamedTuple):
    ignored: set[Path]

    def within(self, folder: Path, names: Collection[str]) -> Ignored:
        return self

    def past_a_link(self) -> Ignored | None:
        return None  # Git does not follow links, so it has said nothing of what lies there

    def has(self, path: Path, *, folder: bool) -> bool:
        return path in self.ignored


class _IgnoreFiles(NamedTuple):
    nearest_first: list[Patterns]

    def within(self, folder: Path, names: Collection[str]) -> Ignored:
        """For a folder that has entries of these names."""
        own = _read(folder, ".gitignore") if ".gitignore" in names else []
        return _IgnoreFiles(own + self.nearest_first)

    def past_a_link(self) -> Ignored | None:
        return self

    def has(self, path: Path, *, folder: bool) -> bool:
        verdicts = (patterns.verdict(path, folder=folder) for patterns in self.nearest_first)
        return next((verdict for verdict in verdicts if verdict is not None), False)


Ignored = _Answer | _IgnoreFiles


def repository_of(folder: Path) -> Path | None:
    return next((up for up in (folder, *folder.parents) if os.path.lexists(up / ".git")), None)


def ignored_in(folder: Path) -> Ignored:
    """Down to any repository within it, which has rules of its own. The folder itself is wanted."""
    if repository_of(folder.resolve()) and (answer := _ask_git(folder)):
        return answer
    root = repository_of(folder)
    if root is None:
        return _IgnoreFiles([])
    above = [up for up in folder.parents if up.is_relative_to(root)]
    files = [patterns for up in above for patterns in _read(up, ".gitignore")]
    inherited = _IgnoreFiles(files + _read(root, ".git/info/exclude"))
    return _IgnoreFiles([]) if any(inherited.has(up, folder=True) for up in (folder, *above)) else inherited


def _ask_git(folder: Path) -> _Answer | None:
    """None if Git is missing, refuses the repository, or ignores the folder itself."""
    import subprocess  # slow to import

    environment = {name: value for name, value in os.environ.items() if name not in _SET_FOR_HOOKS}
    command = [*_GIT, "-C", str(folder), *_LIST_IGNORED]
    try:
        done = subprocess.run(
            command, env=environment | _NO_FETCH, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    ignored = {folder / name for name in os.fsdecode(done.stdout).split("\0") if name}
    return None if ignored == {folder} else _Answer(ignored)


def _read(folder: Path, name: str) -> list[Patterns]:
    try:
        lines = read_bytes(folder / name, MAX_SOURCE_BYTES).decode("utf-8-sig", "replace").splitlines()
    except UnreadableError:
        return []
    return [Patterns(folder, filter(Patterns.is_valid, lines))]  # Git skips a line that it cannot read
