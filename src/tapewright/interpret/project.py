"""The files around the one that is followed: what can be imported, and from where."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tapewright.source.document import Document
from tapewright.source.mentions import defines
from tapewright.source.reading import MAX_SOURCE_BYTES, UnreadableError, read_bytes, read_python


class Project:
    """It is shared by all the files of one run."""

    def __init__(self, written: Mapping[Path, Document | None] | None = None) -> None:
        """`written` has the files that a notebook writes, with None for one that does not parse."""
        self._written = written or {}
        self.modules: dict[Path, Any] = {}
        """Those imported so far, with None for one that could not be."""
        self._roots: dict[Path, list[Path]] = {}
        self._folders: dict[str, list[Path]] = {}
        self._holders: dict[tuple[Path, str], Path | None] = {}
        self._defined: dict[tuple[Path, str], bool] = {}

    def source_of(self, stem: Path) -> Document | None:
        """Of the module or package at this path, which has no suffix. Raises OSError or UnreadableError."""
        file = next(filter(self._has_file, (stem / "__init__.py", Path(f"{stem}.py"))), None)
        if file is None or file not in self._written:
            return read_python(file) if file else None
        if self._written[file] is None:
            raise UnreadableError(str(file), "does not parse")
        return self._written[file]

    def has_folder(self, stem: Path) -> bool:
        return stem.is_dir() or any(stem in file.parents for file in self._written)

    def _holds(self, root: Path, name: str) -> bool:
        """Whether a module or package of this name can be imported from this folder."""
        if any(root / name in file.parents for file in self._written):
            return True
        try:
            return self._has_file(root / f"{name}.py") or any((root / name).glob("*.py"))
        except OSError:
            return False

    def import_folder(self, importer: str, level: int, top: str) -> Path | None:
        """Where an import in this file starts, given its number of leading dots and its first name."""
        if importer not in self._folders:
            self._folders[importer] = list(Path(importer).resolve().parents)
        folders = self._folders[importer]
        if level:
            return folders[level - 1] if level < len(folders) else None
        key = folders[0], top
        if key not in self._holders:
            self._holders[key] = next((r for r in self._roots_of(folders[0]) if self._holds(r, top)), None)
        return self._holders[key]

    def _roots_of(self, folder: Path) -> list[Path]:
        """Where a file in this folder may import from: beside it, above its package, its project's root."""
        if folder not in self._roots:
            folders = [folder, *folder.parents]
            outside = next((up for up in folders if not (up / "__init__.py").exists()), folder)
            marks = (".git", "pyproject.toml", "setup.py")
            project = [up for up in folders if any((up / mark).exists() for mark in marks)][:1]
            self._roots[folder] = [outside, folder, *project, *(up / "src" for up in project), Path.cwd()]
        return self._roots[folder]

    def defines(self, document: Document, method: str) -> bool:
        """Whether any class in this document, its folder or its package has a method of this name."""
        folder = Path(document.path).resolve().parent
        package = next(
            (up for up in reversed([folder, *folder.parents]) if (up / "__init__.py").exists()), None
        )
        key = (package or folder, method)
        if key not in self._defined:
            files = package.rglob("*.py") if package else [*folder.glob("*.py"), *folder.glob("*/*.py")]
            self._defined[key] = any(_file_defines(file, method) for file in files)
        unsaved = filter(None, [document, *self._written.values()])
        return self._defined[key] or any(defines(each, method) for each in unsaved)

    def _has_file(self, file: Path) -> bool:
        return file in self._written or file.is_file()


def _file_defines(file: Path, name: str) -> bool:
    try:
        return f"def {name}".encode() in read_bytes(file, MAX_SOURCE_BYTES) and defines(
            read_python(file), name
        )
    except UnreadableError:
        return False
