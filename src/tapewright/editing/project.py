"""The user's other files, which no trial runs and which an edit must not break."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tapewright.editing import syntax
from tapewright.editing.files import File
from tapewright.editing.notebooks import NotebookFile
from tapewright.settings.files import discover
from tapewright.settings.silencing import Silencer
from tapewright.source import reading
from tapewright.source.document import display_path
from tapewright.source.reading import UnreadableError

_MARKS = (".git", "pyproject.toml", "setup.py")
_IMPORTERS = ("import_module", "__import__", "run_module", "run_path")


class Project:
    """Files are read when first asked about, and parsed only if their text makes that worthwhile."""

    def __init__(self) -> None:
        self._texts: dict[Path, dict[Path, bytes]] = {}
        self._modules: dict[Path, _Module] = {}

    def around(self, path: str) -> list[File]:
        """The others that may get hold of this file's objects: its importers, and what those import."""
        start = Path(path).resolve()
        root = _root(start)
        if root not in self._texts:
            self._texts[root] = dict(_sources(root))
        texts = self._texts[root]
        found = [start]
        for imported in found:
            word = _name(imported).encode()
            found += [
                p for p in texts if p not in found and word in texts[p] and self._imports(p, imported, texts)
            ]
        for importer in found:
            names = self._module(importer, texts).imported
            found += [
                p for p in texts if _name(p) in names and p not in found and self._imports(importer, p, texts)
            ]
        return [file for other in found[1:] for file in self._module(other, texts).files]

    def _imports(self, importer: Path, imported: Path, texts: dict[Path, bytes]) -> bool:
        """By the module's last name. A module of that name beside the importer is the one that it means."""
        neighbour = importer.with_name(f"{_name(imported)}.py")
        is_shadowed = neighbour in texts and neighbour not in (importer, imported)
        return not is_shadowed and _name(imported) in self._module(importer, texts).imported

    def _module(self, path: Path, texts: dict[Path, bytes]) -> _Module:
        return self._modules.setdefault(path, _Module(path, texts.get(path, b"")))


class _Module:
    def __init__(self, path: Path, content: bytes) -> None:
        self._path, self._content = display_path(path), content

    @cached_property
    def files(self) -> list[File]:
        """One, or none: what does not parse does not run, and so cannot be broken."""
        with suppress(UnreadableError):
            return [_parsed(self._content, self._path)]
        return []

    @cached_property
    def imported(self) -> set[str]:
        dotted = []
        for node in (node for file in self.files for node in file.parents):
            match node:
                case ast.alias(str(name)) | ast.ImportFrom(str(name)):
                    dotted.append(name)
                case ast.Call(function, [ast.Constant(str(name)), *_]):
                    dotted += [name.replace("/", ".")] * (syntax.last_name(function) in _IMPORTERS)
        return {part for name in dotted for part in name.split(".")}


def read_file(path: str) -> File:
    limit = reading.MAX_NOTEBOOK_BYTES if reading.is_notebook(path) else reading.MAX_SOURCE_BYTES
    return _parsed(reading.read_bytes(path, limit), path)


def _parsed(content: bytes, path: str) -> File:
    if reading.is_notebook(path):
        return NotebookFile.of(content, path)
    text, encoding = reading.decode(content, path)
    return File(path, text, reading.parse(text, path), encoding=encoding)


def _name(module: Path) -> str:
    return module.parent.name if module.stem == "__init__" else module.stem


def _root(file: Path) -> Path:
    """The repository or package that holds a file; failing that, the working folder or the file's own."""
    folders = [folder for folder in file.parents if not Path.home().is_relative_to(folder)]
    marked = [folder for folder in folders if any((folder / mark).exists() for mark in _MARKS)]
    packages = [folder.parent for folder in folders if (folder / "__init__.py").exists()]
    candidates = [*marked[:1], *packages, Path.cwd()]
    return min([file.parent, *filter(folders.__contains__, candidates)], key=lambda folder: len(folder.parts))


def _sources(root: Path) -> Iterator[tuple[Path, bytes]]:
    for path in discover([root], Silencer(), force_exclude=False):
        if isinstance(path, Path):
            with suppress(UnreadableError):
                yield path.resolve(), reading.read_bytes(path, reading.MAX_NOTEBOOK_BYTES)
