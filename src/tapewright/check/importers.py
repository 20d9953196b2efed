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


class Importers:
    """Knows the surroundings of the files that it is made for."""

    def __init__(self, files: Collection[Path], silencer: Silencer) -> None:
        self._project = Project()
        self._by_name: dict[str, list[_Module]] = defaultdict(list)
        self._direct: dict[Path, list[_Module]] = {}
        self.not_searched: list[NotChecked] = []
        modules = [_Module(file.resolve()) for file in files if file.suffix == ".py"]
        near = list(self._around(modules, silencer))
        # Most files are imported by none, and a look for their names is enough to show it.
        names = {os.fsencode(module.name) for module in modules}
        if any(module.path.name == "__init__.py" for module in modules):
            names.add(b"from .")
        likely = {each for each in near if each.may_mention(names)}
        self._index(each for each in near if each in likely)
        if any(map(self._importers_of, modules)):
            self._direct.clear()
            self._index(each for each in near if each not in likely)

    def of(self, files: Iterable[Path]) -> list[Path]:
        """Of a module's importers, only those count that name something which leads to the files.

        Otherwise a package's `__init__` would bring in every file of the project.
        """
        starts = [module for file in files if self._importers_of(module := _Module(file.resolve()))]
        leads = {name for start in starts for name in (start.name, *start.own_names)}
        found = {each.path: each for start in starts for each in self._importers_of(start)}
        size = 0
        while size < (size := len(found) + len(leads)):
            for module in list(found.values()):
                for importer in self._importers_of(module):
                    if importer.path not in found and not leads.isdisjoint(importer.words):
                        found[importer.path] = importer
                if self._importers_of(module):
                    leads.update(*(bound for bound, used in module.bindings if not leads.isdisjoint(used)))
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
        for module in modules:
            names = {name for _, parts in module.imports for name in parts}
            names.update(module.path.parents[level - 1].name for level, _ in module.imports if level)
            for name in names:
                self._by_name[name].append(module)

    def _importers_of(self, module: _Module) -> list[_Module]:
        if module.path not in self._direct:
            named = self._by_name.get(module.name, ()) if module.path.suffix == ".py" else ()
            self._direct[module.path] = [each for each in named if self._imports(each, module)]
        return self._direct[module.path]

    def _imports(self, importer: _Module, module: _Module) -> bool:
        stem = module.stem.parts
        for level, parts in importer.imports:
            if level or module.name in parts:
                folder = self._project.import_folder(str(importer.path), level, parts[0] if parts else "")
                if folder and len(folder.parts) <= len(stem) and (*folder.parts, *parts)[: len(stem)] == stem:
                    return importer.path != module.path
        return False


class _Module:
    """It keeps what was learned from its text, and not the text."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def stem(self) -> Path:
        return self.path.parent if self.path.name == "__init__.py" else self.path.with_suffix("")

    @property
    def name(self) -> str:
        return self.stem.name

    def may_mention(self, names: Collection[bytes]) -> bool:
        raw = self._raw()
        is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return is_wide or any(name in raw or not name.isascii() for name in names)  # JSON may escape those

    @cached_property
    def imports(self) -> list[tuple[int, list[str]]]:
        """The number of leading dots, and the parts of the name: `from .a import b` gives 1 and a, b."""
        text, found = self._text().replace("\\\n", " "), list[tuple[int, list[str]]]()
        for statement in _IMPORT.finditer(text):
            start = statement.start()
            origin = _FROM.search(text, text.rfind("\n", 0, start) + 1, start)
            dots, package = origin.groups() if origin else ("", "")
            if len(dots) < len(self.path.parts) - 1:
                for name in _DOTTED.findall(_COMMENT.sub("", statement[1])) or [""]:
                    found.append((len(dots), _WORD.findall(f"{package}.{name}")))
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
