"""Imports. The project's own modules are read and followed; every other is only a name."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Mapping
from pathlib import Path

from tapewright.source.document import Document
from tapewright.source.reading import MAX_SOURCE_BYTES, UnreadableError, read_bytes, read_python
from tapewright.static.python import statements
from tapewright.static.python.machine import Machine, TooLongError
from tapewright.static.python.scopes import Deferred, Scope
from tapewright.static.python.symbols import FAMILIES, SPELLINGS, Symbol
from tapewright.static.python.values import Const, Value

_MOST_STEPS_IN_AN_IMPORT = 5000


class Project:
    """The modules imported so far. They are shared by all the files of one run."""

    def __init__(self, written: Mapping[Path, Document | None] | None = None) -> None:
        """`written` has the files that a notebook writes, with None for one that does not parse."""
        self._written = written or {}
        self._modules: dict[Path, Module | None] = {}
        self._roots: dict[Path, list[Path]] = {}
        self._defined: dict[tuple[Path, str], bool] = {}

    def load(self, stem: Path) -> Module | None:
        """The module or package at this path, which has no suffix."""
        if stem not in self._modules:
            self._modules[stem] = None
            files = filter(self._has_file, (stem / "__init__.py", Path(f"{stem}.py")))
            with contextlib.suppress(OSError, UnreadableError, TooLongError):
                if file := next(files, None):
                    if document := self._written[file] if file in self._written else read_python(file):
                        module = self._modules[stem] = Module(stem)
                        module.state["__name__"] = Const(stem.name)
                        module.run(self, document)
                elif stem.is_dir() or any(stem in file.parents for file in self._written):
                    self._modules[stem] = Module(stem)
        return self._modules[stem]

    def holds(self, root: Path, name: str) -> bool:
        """Whether a module or package of this name can be imported from this folder."""
        if any(root / name in file.parents for file in self._written):
            return True
        try:
            return self._has_file(root / f"{name}.py") or any((root / name).glob("*.py"))
        except OSError:
            return False

    def roots(self, folder: Path) -> list[Path]:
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
        definition = f"def {method}("
        key = (package or folder, definition)
        if key not in self._defined:
            files = package.rglob("*.py") if package else [*folder.glob("*.py"), *folder.glob("*/*.py")]
            self._defined[key] = any(_mentions(file, definition) for file in files)
        unsaved = filter(None, [document, *self._written.values()])
        return self._defined[key] or any(definition in each.text for each in unsaved)

    def _has_file(self, file: Path) -> bool:
        return file in self._written or file.is_file()


def _mentions(file: Path, text: str) -> bool:
    try:
        return text.encode() in read_bytes(file, MAX_SOURCE_BYTES)
    except UnreadableError:
        return False


class Module(Scope):
    def __init__(self, stem: Path) -> None:
        super().__init__()
        self._stem = stem

    def run(self, project: Project, document: Document) -> None:
        # On a machine of its own: what an import does is not undone with the importer's branch.
        m = Machine(project, document, self)
        m.steps_left = _MOST_STEPS_IN_AN_IMPORT
        for statement in document.tree.body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                self.state[statement.name] = Definition(document, self, statement)
            else:
                statements.execute(m, [statement])

    def get(self, m: Machine, name: str) -> Value:
        return self.find(m, name) or self.submodule(m, name) or self.lookup(m, name)

    def submodule(self, m: Machine, name: str) -> Module | None:
        return m.project.load(self._stem / name)


class Definition(Deferred):
    """A function or class of an imported module. Its bases and decorators would import much else."""

    def __init__(self, document: Document, module: Module, node: ast.FunctionDef | ast.ClassDef) -> None:
        super().__init__()
        self._document, self._module, self._node = document, module, node
        self._shadowed = module.state.get(node.name)

    def resolve(self, m: Machine) -> Value:
        name, own = self._node.name, Machine(m.project, self._document, self._module)
        own.steps_left = _MOST_STEPS_IN_AN_IMPORT
        self._module.state[name] = self._shadowed or own.foreign(name)
        with contextlib.suppress(TooLongError):
            statements.execute(own, [self._node])
        return self._module.lookup(m, name)


class Import(Deferred):
    def __init__(self, document: Document, level: int, dotted: str) -> None:
        super().__init__()
        self._path, self._level, self._dotted = document.path, level, dotted
        self._resolved: Value | None = None
        self._resolving = False

    def resolve(self, m: Machine) -> Value:
        if self._resolved is None and not self._resolving:
            self._resolving = True  # a package's `from . import x` finds itself, and must go on to the file
            try:
                self._resolved = self._find(m)
            finally:
                self._resolving = False
        return self._resolved or self._find_file(m) or m.foreign()

    def _find(self, m: Machine) -> Value:
        names = self._dotted.split(".")
        folder = self._folder(m)
        if folder is None:
            return m.foreign() if self._level else Symbol.named(self._dotted)
        value: Value | None = m.project.load(folder if self._level else folder / names.pop(0))
        for depth, name in enumerate(filter(None, names), 1):
            # Along the dotted path a submodule wins over a name; at its end, the other way round.
            submodule = value.submodule(m, name) if isinstance(value, Module) and depth < len(names) else None
            value = submodule or (value and value.get(m, name))
        return value or m.foreign()

    def _find_file(self, m: Machine) -> Value | None:
        folder = self._folder(m)
        return m.project.load(folder.joinpath(*self._dotted.split("."))) if folder else None

    def _folder(self, m: Machine) -> Path | None:
        folders = Path(self._path).resolve().parents
        if self._level:
            return folders[self._level - 1] if self._level < len(folders) else None
        top = self._dotted.partition(".")[0]
        if top in SPELLINGS or top in FAMILIES or top in SPELLINGS.values():
            return None  # modelled, even where its source is at hand
        roots = m.project.roots(folders[0])
        return next((root for root in roots if m.project.holds(root, top)), None)
