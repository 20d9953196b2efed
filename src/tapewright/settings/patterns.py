"""Patterns as in .gitignore, relative to one folder."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path


class _Pattern:
    def __init__(self, line: str) -> None:
        from pathspec import GitIgnoreSpec  # slow to import, and most runs have no pattern

        GitIgnoreSpec.from_lines([line])  # raises ValueError for one that cannot be read
        self.is_exception = line.startswith("!")
        body = line.removeprefix("!").rstrip()
        self._only_folders, body = body.endswith("/"), body.rstrip("/")
        if self.is_exception and body.startswith(("!", "#")):
            body = f"\\{body}"
        self._whole = GitIgnoreSpec.from_lines([body])
        self._last = GitIgnoreSpec.from_lines([f"/{body.rpartition('/')[2]}"])
        self._depth = len(body.lstrip("/").split("/")) if "/" in body and "**" not in body else None

    def names(self, path: Path, *, folder: bool) -> bool:
        """pathspec also matches all that lies within a match, so `!*/` would bring back every file."""
        return (
            (folder or not self._only_folders)
            and self._depth in (None, len(path.parts))
            and self._last.match_file(path.name)
            and self._whole.match_file(path.as_posix())
        )


class Patterns:
    def __init__(self, root: Path, lines: Iterable[str]) -> None:
        self._root = root
        self._last_first = [_Pattern(line) for line in lines if line.strip() and line[0] != "#"][::-1]

    @staticmethod
    def is_valid(line: str) -> bool:
        try:
            Patterns(Path(), [line])
        except (ValueError, re.error):
            return False
        return True

    def verdict(self, path: Path, *, folder: bool = False) -> bool | None:
        """Of the last pattern that names this very path: False if it is a `!`. None if there is none."""
        if path == self._root or not path.is_relative_to(self._root):
            return None
        path = path.relative_to(self._root)
        return next((not p.is_exception for p in self._last_first if p.names(path, folder=folder)), None)

    def cover(self, path: Path, *, folder: bool = False) -> bool:
        """Whether they name the path, or a folder that holds it."""
        return self.verdict(path, folder=folder) or any(self.verdict(up, folder=True) for up in path.parents)
