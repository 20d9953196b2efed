"""The files that may use a given one: those that import it, directly or through other modules.

Text decides, and errs towards too many. Following a file shows what it really uses.
"""

from __future__ import annotations

import ast
import codecs
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tapewright.errors import UsageError
from tapewright.findings import NotChecked
from tapewright.interpret.project import Project
from tapewright.settings.files import surroundings, walk
from tapewright.settings.silencing import Silencer
from tapewright.source import reading
from tapewright.source.document import LINE_END, display_path
from tapewright.source.reading import UnreadableError

_WORD, _DOTTED, _COMMENT = re.compile(r"\w+"), re.compile(r"[\w.]+"), re.compile("#.*")
_IMPORT = re.compile(r"import\b[ \t]*(\((?:#.*\n|[^)#])*|[^\n;#]*)")
_FROM = re.compile(r"\bfrom\b[ \t]*(\.*)[ \t]*([\w.]*)\s*$")
_MOST_MODULES_TO_PARSE = 30  # past that, telling which importers matter costs more than following them all


class _Import(NamedTuple):
    """`from .a import b` has one leading dot, and the parts a and b."""

    level: int
    parts: list[str]


class Importers:
    """Knows the surroundings of the files that it is made for."""

    def __init__(self, files: Collection[Path], silencer: Silencer) -> None:
        self._project = Project()
        self._by_name: dict[str, list[tuple[_Module, _Import]]] = defaultdict(list)
        self._by_stem: dict[str, dict[tuple[str, ...], dict[_Module, None]]] = {}
        self.not_searched: list[NotChecked] = []
        modules = [_Module(file.resolve()) for file in files if file.suffix == ".py"]
        near = list(self._around(modules, silencer))
        # Most files are imported by none, and a look for their names is enough to show it.
        names = {os.fsencode(module.stem[-1]) for module in modules}
        if any(module.path.name == "__init__.py" for module in modules):
            names.add(b"from .")
        likely = {each for each in near if each.may_mention(names)}
        self._index(each for each in near if each in likely)
        if any(map(self._importers_of, modules)):
            self._index(each for each in near if each not in likely)

    def of(self, files: Iterable[Path]) -> list[Path]:
        """Of a module's importers, only those count that name something which leads to the files.

        Otherwise a package's `__init__` would bring in every file of the project.
        """
        starts = [module for file in files if self._importers_of(module := _Module(file.resolve()))]
        are_many = len(starts) > _MOST_MODULES_TO_PARSE
        leads = (
            set() if are_many else {name for start in starts for name in (start.stem[-1], *start.own_names)}
        )
        found = {each.path: each for start in starts for each in self._importers_of(start)}
        size = 0
        while size < (size := len(found) + len(leads)):
            between = [module for module in found.values() if self._importers_of(module)]
            takes_all = are_many or len(between) > _MOST_MODULES_TO_PARSE
            for module in [] if takes_all else between:
                leads.update(*(bound for bound, used in module.bindings if not leads.isdisjoint(used)))
            for importer in (each for module in between for each in self._importers_of(module)):
                if importer.path not in found and (takes_all or not leads.isdisjoint(importer.words)):
                    found[importer.path] = importer
        return sorted(found.keys() - {start.path for start in starts})

    def _around(self, modules: list[_Module], silencer: Silencer) -> Iterator[_Module]:
        files: dict[Path | NotChecked, None] = {}
        folders = dict.fromkeys(module.path.parent for module in modules)
        for top, depth in dict.fromkeys(filter(None, map(surroundings, folders))):
            try:
                files.update(dict.fromkeys(walk(top, silencer, depth)))
            except UsageError as error:  # the settings of some other folder
                self.not_searched.append(NotChecked(display_path(top), f"not searched for imports: {error}"))
        return (_Module(file) for file in files if isinstance(file, Path))

    def _index(self, modules: Iterable[_Module]) -> None:
        self._by_stem.clear()
        for module in modules:
            for each in module.imports:
                package = module.path.parts[-1 - each.level : -each.level] if each.level else ()
                for name in (*package, *each.parts):
                    self._by_name[name].append((module, each))

    def _importers_of(self, module: _Module) -> list[_Module]:
        """Imports are resolved one name at a time, since that takes looks at the disk."""
        name = module.stem[-1]
        if name not in self._by_stem:
            self._by_stem[name] = defaultdict(dict)
            for importer, (level, parts) in self._by_name.get(name, ()):
                if folder := self._project.import_folder(str(importer.path), level, "".join(parts[:1])):
                    whole = (*folder.parts, *parts)
                    for end in range(len(folder.parts), len(whole) + 1):
                        self._by_stem[name][whole[:end]][importer] = None
        found = self._by_stem[name].get(module.stem, {}) if module.path.suffix == ".py" else {}
        return [importer for importer in found if importer.path != module.path]


class _Module:
    """It keeps what was learned from its text, and not the text."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def stem(self) -> tuple[str, ...]:
        """The parts of its path, as an import names it."""
        return (self.path.parent if self.path.name == "__init__.py" else self.path.with_suffix("")).parts

    def may_mention(self, names: Collection[bytes]) -> bool:
        raw = self._raw()
        is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return is_wide or any(name in raw or not name.isascii() for name in names)  # JSON may escape those

    @cached_property
    def imports(self) -> list[_Import]:
        text, found = self._text().replace("\\\n", " "), list[_Import]()
        for statement in _IMPORT.finditer(text):
            start = statement.start()
            origin = _FROM.search(text, text.rfind("\n", 0, start) + 1, start)
            dots, package = origin.groups() if origin else ("", "")
            if len(dots) < len(self.path.parts) - 1:
                for name in _DOTTED.findall(_COMMENT.sub("", statement[1])) or [""]:
                    found.append(_Import(len(dots), _WORD.findall(f"{package}.{name}")))
        return found

    @cached_property
    def words(self) -> set[str]:
        return set(_WORD.findall(self._text()))

    @property
    def own_names(self) -> set[str]:
        """What it defines, as against imports."""
        return {name for statement in self._statements() for name in _defined(statement)}

    @cached_property
    def bindings(self) -> list[tuple[set[str], set[str]]]:
        """The names that each top-level statement binds, with the words that it uses."""
        lines, found = self._text().split("\n"), []
        for statement in self._statements():
            first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
            used = set(_WORD.findall("\n".join(lines[first - 1 : statement.end_lineno])))
            found.append((set(_defined(statement)), used))
            renamed = (each for each in _top_level(statement) if isinstance(each, ast.alias) and each.asname)
            found += [({str(each.asname)}, set(each.name.split("."))) for each in renamed]
        return found

    def _statements(self) -> list[ast.stmt]:
        with suppress(UnreadableError):
            return reading.parse(self._text(), str(self.path)).body
        return []

    def _raw(self) -> bytes:
        with suppress(UnreadableError):
            return reading.read_bytes(self.path, reading.size_limit(self.path))
        return b""

    def _text(self) -> str:
        with suppress(UnreadableError):
            if reading.is_notebook(self.path):
                from tapewright.source.notebook import cells_of

                text = "\n".join(cell.source for cell in cells_of(self._raw(), str(self.path)))
            else:
                text, _ = reading.decode(self._raw(), str(self.path))
            return LINE_END.sub("\n", text) if "\r" in text else text
        return ""


def _top_level(statement: ast.stmt) -> Iterator[ast.AST]:
    """Its nodes, but for those inside functions and classes."""
    pending: list[ast.AST] = [statement]
    for node in pending:
        yield node
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            pending += ast.iter_child_nodes(node)


def _defined(statement: ast.stmt) -> Iterator[str]:
    """Also what it may fill, as in `LOSSES["mse"] = mse` and `LOSSES.append(mse)`."""
    for node in _top_level(statement):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Name(name, ast.Store()):
                yield name
            case ast.Subscript(ast.Name(name), _, ast.Store()) | ast.Attribute(
                ast.Name(name), _, ast.Store()
            ):
                yield name
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
                yield name
