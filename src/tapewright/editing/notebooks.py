"""A notebook as one module, so that remedies and their judge need not know of cells.

Each line of a cell is one line of the module, and a blank line follows each cell. An edit to the module is
carried back to the cell as it was typed.
"""

from __future__ import annotations

import json
import keyword
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from tapewright.editing.files import Edit, File, NoEditError, OutOfReachError
from tapewright.editing.notebook_json import with_sources
from tapewright.findings import Location
from tapewright.source.cells import Cell
from tapewright.source.document import LINE_END, Spanned
from tapewright.source.magics import foreign_magic, plain_python
from tapewright.source.notebook import cells_of
from tapewright.source.reading import UnreadableError, parse

_DOTTED_NAME = re.compile(r"\.?\w+(?:\.\w+)*")
_RUNS_A_FILE = re.compile(r"\s*%run\s.*?(\w+)\.(?:ipynb|py)\b")
_STANDS_FOR_A_MAGIC = re.compile(r"(?:pass|\.\.\.)$")


@dataclass(eq=False)
class NotebookFile(File):
    saved: str = ""
    """Its JSON."""
    cells: Sequence[Cell] = ()

    @classmethod
    def of(cls, raw: bytes, path: str) -> NotebookFile:
        cells, encoding = cells_of(raw, path), json.detect_encoding(raw)
        text = "".join("\n".join(_python(cell)) + "\n\n" for cell in cells)
        return cls(path, text, parse(text, path), None, encoding, raw.decode(encoding), cells)

    @property
    def content(self) -> str:
        return self.saved

    def applied(self, edits: Iterable[Edit]) -> NotebookFile:
        typed: dict[Cell, list[Edit]] = {}
        for edit in edits:
            cell, own = self._as_typed(edit)
            typed.setdefault(cell, []).append(own)
        if not typed:
            return self
        sources = {cell.number: _edited(cell, own) for cell, own in typed.items()}
        after = self.of(with_sources(self.saved, sources).encode(self.encoding), self.path)
        if any(
            _parses(plain_python(old.source)) > _parses(plain_python(new.source))
            for old, new in zip(self.cells, after.cells, strict=True)
        ):
            raise NoEditError
        return after

    def placed(self, where: Location) -> Location:
        cell = next((cell for cell in self.cells if cell.number == where.cell), None)
        if cell is None:
            raise NoEditError
        if magic := foreign_magic(cell.source):
            raise OutOfReachError(f"cell {cell.number} of {self.path} is under `%%{magic.name}`")
        line, end_line = (self._first_lines[cell.number] + n - 1 for n in (where.line, where.end_line))
        shift, end_shift = self._shift(line), self._shift(end_line)
        column, end_column = max(where.column - shift, 1), where.end_column - end_shift
        return replace(where, line=line, column=column, end_line=end_line, end_column=end_column, cell=None)

    def where(self, node: Spanned) -> str:
        cell, row = self._cell_at(node.lineno)
        return f"{self.path}, cell {cell.number}, line {row + 1}"

    @cached_property
    def _first_lines(self) -> dict[int, int]:
        return first_lines(self.cells)

    def _cell_at(self, line: int) -> tuple[Cell, int]:
        """With the row in it, from 0. The row after its last is the blank line."""
        cell = self.cells[bisect_right(list(self._first_lines.values()), line) - 1]
        return cell, line - self._first_lines[cell.number]

    def _shift(self, line: int) -> int:
        """How much longer a line was as typed, by a prefix such as `%time`."""
        cell, row = self._cell_at(line)
        typed, plain = cell.lines[row], self.lines[line - 1]
        if not typed.endswith(plain.lstrip()):
            raise self._refusal(line)
        return len(typed) - len(plain)

    def _as_typed(self, edit: Edit) -> tuple[Cell, Edit]:
        """The same edit, with offsets into its cell's lines as `_edited` joins them."""
        first, last = (bisect_right(self._line_starts, offset) for offset in (edit.start, edit.end))
        cell, row = self._cell_at(first)
        if self._cell_at(last)[0] is not cell:
            raise OutOfReachError(
                f"the lines to move in {self.path} begin in cell {cell.number} and end in another"
            )
        shift = 0
        if first == last and "\n" not in edit.text:
            shift = self._shift(first)
        else:  # whole lines come or go, which must be as they look
            touched = range(first, last + (edit.end > self._line_starts[last - 1]))
            for line in (line for line in touched if self._shift(line)):
                raise self._refusal(line)
        begins = sum(len(line) + 1 for line in cell.lines[:row]) + shift
        start = begins + edit.start - self._line_starts[first - 1]
        return cell, replace(edit, start=start, end=start + edit.end - edit.start)

    def _refusal(self, line: int) -> OutOfReachError:
        cell, row = self._cell_at(line)
        return OutOfReachError(f"line {row + 1} of cell {cell.number} of {self.path} is not plain Python")


def first_lines(cells: Sequence[Cell]) -> dict[int, int]:
    """The line of the module on which each cell begins, by the cell's number."""
    starts = accumulate((len(cell.lines) + 1 for cell in cells), initial=1)
    return {cell.number: start for cell, start in zip(cells, starts, strict=False)}


def _edited(cell: Cell, edits: list[Edit]) -> str:
    text = "\n".join([*cell.lines, ""])
    for edit in sorted(set(edits), reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    newline = match[0] if (match := LINE_END.search(cell.source)) else "\n"
    return text.removesuffix("\n").replace("\n", newline)


def _python(cell: Cell) -> list[str]:
    """Line for line. What only IPython can read becomes a call that may do anything to the names in it."""
    plain, magic = plain_python(cell.source), foreign_magic(cell.source)
    if magic or not _parses(plain):
        return [_opaque(magic.arguments if magic else cell.source), *[""] * (len(cell.lines) - 1)]
    lines = plain.split("\n")
    for row, typed in enumerate(cell.lines):
        if not typed.endswith(lines[row].lstrip()):
            lines[row] = _STANDS_FOR_A_MAGIC.sub(_opaque(typed), lines[row])
    return lines


def _opaque(typed: str) -> str:
    names = (f"_{found}" if found[0] == "." else found for found in _DOTTED_NAME.findall(typed))
    call = f"get_ipython().magic([{', '.join(filter(_is_name, dict.fromkeys(names)))}])"
    ran = _RUNS_A_FILE.match(typed)
    return f"from {ran[1]} import *; {call}" if ran and _is_name(ran[1]) else call


def _is_name(dotted: str) -> bool:
    return all(word.isidentifier() and not keyword.iskeyword(word) for word in dotted.split("."))


def _parses(text: str) -> bool:
    try:
        parse(text, "")
    except UnreadableError:
        return False
    return True
