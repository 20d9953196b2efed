"""Name the cells of an IPython that is already running, such as a Jupyter kernel."""

from __future__ import annotations

import ast
import linecache
import sys
import traceback
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress

from IPython.core.compilerop import CachingCompiler
from IPython.core.interactiveshell import InteractiveShell

from tapewright.runner.notebooks.compiler import CellCompiler
from tapewright.source.cells import Cell, CellCode, paired
from tapewright.source.document import Document
from tapewright.source.reading import UnreadableError, parse

_PATH = "In"
"""A kernel does not know its notebook's file, so a cell goes by its execution count."""


class LiveCompiler(CellCompiler):
    """Whole cells keep the names that the shell gives them, since its debugger looks for those."""

    def __init__(self, original: CachingCompiler, documents: MutableMapping[str, Document]) -> None:
        super().__init__(documents)
        self._original, self.flags, self._filename_map = original, original.flags, original._filename_map
        for name, number in self._filename_map.items():
            code = "".join(linecache.getlines(name))
            self._note(name, code, Cell(_PATH, number, code))

    def is_in_a_cell(self) -> bool:
        """Whether a cell's code is running, as it is while `%%capture` or `%run` runs a further cell."""
        frames = traceback.walk_stack(sys._getframe())
        return any(frame.f_code.co_filename in self.pieces for frame, _ in frames)

    def cache(self, transformed_code: str, number: int = 0, raw_code: str | None = None) -> str:
        given = self._given_to_running_magic()
        if given and (raw_code is None or raw_code.strip() in given[0].cell.source):
            return super().cache(transformed_code, number, raw_code)
        name = self._original.cache(transformed_code, number, raw_code)
        self._note(name, transformed_code, Cell(_PATH, number, raw_code or transformed_code))
        return name

    def _note(self, name: str, code: str, cell: Cell) -> None:
        piece = CellCode(_PATH, code, ast.Module([], []), cell.number, origins=paired(code, cell.origins()))
        with suppress(UnreadableError):  # IPython says so itself
            piece.tree = parse(code, _PATH)
        self.pieces[name] = self._documents[name] = piece


@contextmanager
def naming_cells(shell: InteractiveShell, documents: MutableMapping[str, Document]) -> Iterator[LiveCompiler]:
    """Meanwhile, all that the shell compiles is entered in `documents`."""
    original = shell.compile
    shell.compile = compiler = LiveCompiler(original, documents)
    try:
        yield compiler
    finally:
        shell.compile, original.flags = original, compiler.flags  # a `__future__` import stays in force
