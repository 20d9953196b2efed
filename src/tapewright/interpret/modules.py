"""Imports. The project's own modules are read and followed; every other is only a name."""

from __future__ import annotations

import ast
import contextlib
from pathlib import Path

from tapewright.interpret.budget import TooLongError
from tapewright.interpret.core import Const, Machine, Value
from tapewright.interpret.scopes import Deferred, Scope
from tapewright.interpret.symbols import FAMILIES, SPELLINGS, Symbol
from tapewright.source.document import Document
from tapewright.source.reading import UnreadableError

_MOST_STEPS_IN_AN_IMPORT = 5000


def load(m: Machine, stem: Path) -> Module | None:
    """The module or package at this path, which has no suffix."""
    project = m.project
    if stem not in project.modules:
        project.modules[stem] = None
        with contextlib.suppress(OSError, UnreadableError, TooLongError):
            if document := project.source_of(stem):
                project.modules[stem] = Module(stem)
                project.modules[stem].run(m, document)
            elif project.has_folder(stem):
                project.modules[stem] = Module(stem)
    module: Module | None = project.modules[stem]
    return module


class Module(Scope):
    def __init__(self, stem: Path) -> None:
        super().__init__()
        self._stem = stem

    def run(self, importer: Machine, document: Document) -> None:
        # On a machine of its own: what an import does is not undone with the importer's branch.
        self.state["__name__"] = Const(self._stem.name)
        m = type(importer)(importer.project, document, self)
        m.steps_left = _MOST_STEPS_IN_AN_IMPORT
        for statement in document.tree.body:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                self.state[statement.name] = Definition(document, self, statement)
            else:
                m.execute([statement])

    def get(self, m: Machine, name: str) -> Value:
        return self.find(m, name) or self.submodule(m, name) or self.lookup(m, name)

    def submodule(self, m: Machine, name: str) -> Module | None:
        return load(m, self._stem / name)


class Definition(Deferred):
    """A function or class of an imported module. Its bases and decorators would import much else."""

    def __init__(self, document: Document, module: Module, node: ast.FunctionDef | ast.ClassDef) -> None:
        super().__init__()
        self._document, self._module, self._node = document, module, node
        self._shadowed = module.state.get(node.name)

    def resolve(self, m: Machine) -> Value:
        name, own = self._node.name, type(m)(m.project, self._document, self._module)
        own.steps_left = _MOST_STEPS_IN_AN_IMPORT
        self._module.state[name] = self._shadowed or own.foreign(name)
        with contextlib.suppress(TooLongError):
            own.execute([self._node])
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
        value: Value | None = load(m, folder if self._level else folder / names.pop(0))
        for depth, name in enumerate(filter(None, names), 1):
            # Along the dotted path a submodule wins over a name; at its end, the other way round.
            submodule = value.submodule(m, name) if isinstance(value, Module) and depth < len(names) else None
            value = submodule or (value and value.get(m, name))
        return value or m.foreign()

    def _find_file(self, m: Machine) -> Value | None:
        folder = self._folder(m)
        return load(m, folder.joinpath(*self._dotted.split("."))) if folder else None

    def _folder(self, m: Machine) -> Path | None:
        top = self._dotted.partition(".")[0]
        if not self._level and (top in SPELLINGS or top in FAMILIES or top in SPELLINGS.values()):
            return None  # modelled, even where its source is at hand
        return m.project.import_folder(self._path, self._level, top)
