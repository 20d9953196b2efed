"""IPython's compiler, taught which cell each piece of code comes from.

A cell is compiled in pieces: itself, and then whatever a magic such as `%time` is given. Each piece gets a
file name of its own, and under that name a document that leads back to the cell.
"""

from __future__ import annotations

import ast
import linecache
import sys
import traceback
from collections.abc import MutableMapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from IPython.core.compilerop import CachingCompiler

from tapewright.source.cells import Cell, CellCode, Origin, paired
from tapewright.source.document import LINE_END, Document
from tapewright.source.reading import UnreadableError, parse

# Python 3.10 keeps no columns, and `executing` recovers those of a cell only under such a name.
_PREFIX = "ipython-input-" if sys.version_info < (3, 11) else ""


class CellCompiler(CachingCompiler):
    def __init__(self, documents: MutableMapping[str, Document]) -> None:
        super().__init__()
        self.next_cell: Cell | None = None
        """The cell that is about to be compiled."""
        self.pieces: dict[str, CellCode] = {}
        self._documents = documents
        self._names: dict[tuple[Origin, str], str] = {}
        self._codes: dict[tuple[str, CodeType], CodeType] = {}

    def cache(self, transformed_code: str, number: int = 0, raw_code: str | None = None) -> str:
        """Name a piece."""
        cell, self.next_cell = self.next_cell, None
        typed = cell.origins() if cell else self._given_to_running_magic()
        if not typed:
            return super().cache(transformed_code, number, raw_code)
        if (key := (typed[0], transformed_code)) not in self._names:
            self._names[key] = self._add(transformed_code, typed)
        return self._names[key]

    def ast_parse(self, source: str, filename: str = "<unknown>", symbol: str = "exec") -> ast.AST:
        if filename == "<unknown>":  # as magics call it
            filename = self.cache(source)
        if filename not in self.pieces:
            return super().ast_parse(source, filename, symbol)
        tree = super().ast_parse(self.pieces[filename].text, filename, symbol)
        # A magic takes the tree apart and compiles it under a name of its own, so each node keeps ours.
        for node in ast.walk(tree):
            if isinstance(node, ast.stmt | ast.expr):
                vars(node)["piece"] = filename
        return tree

    def __call__(self, source: Any, filename: str, symbol: str, *args: Any, **kwargs: Any) -> CodeType:
        if filename in self.pieces or isinstance(source, str):
            return super().__call__(source, filename, symbol, *args, **kwargs)
        names = {vars(node).get("piece") for node in ast.walk(source)}
        filename = next((name for name in reversed(self.pieces) if name in names), filename)
        code = super().__call__(source, filename, symbol, *args, **kwargs)
        # Steps are counted by code object, so `%time step()` in a loop must keep to one.
        return self._codes.setdefault((filename, code), code)

    def _given_to_running_magic(self) -> list[Origin]:
        """The rest of the cell for a cell magic, and otherwise the line that is running."""
        for frame, line in traceback.walk_stack(sys._getframe()):
            if piece := self.pieces.get(frame.f_code.co_filename):
                origin = piece.origins[min(line, len(piece.origins)) - 1]
                if origin and origin.text.lstrip().startswith("%%"):
                    return origin.cell.origins(origin.line + 1)
                return [origin] if origin else []
        return []

    def _add(self, code: str, typed: Sequence[Origin]) -> str:
        # Blank lines in front give tracebacks the line numbers that the user sees.
        code = code.lstrip("\n")
        cell, first = paired(code, typed)[0]
        text = "\n" * (first - 1) + code
        piece = CellCode(cell.path, text, ast.Module([], []), cell.number, origins=paired(text, typed))
        with suppress(UnreadableError):  # IPython is about to say so
            piece.tree = parse(text, cell.path)
        name = self._new_name(cell)
        self.pieces[name] = self._documents[name] = piece
        # Tracebacks and AutoGraph read the source from here.
        linecache.cache[name] = len(text), None, [f"{line}\n" for line in LINE_END.split(text)], name
        return name

    def _new_name(self, cell: Cell) -> str:
        stem = f"<{_PREFIX}{Path(cell.path).name}, cell {cell.number}"
        earlier = sum(name.startswith((f"{stem}>", f"{stem},")) for name in self.pieces)
        return f"{stem}, part {earlier + 1}>" if earlier else f"{stem}>"
