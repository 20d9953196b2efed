"""Notebook cells as typed, and the way back to them from the code that was made of them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from tapewright.findings import Location
from tapewright.source.document import LINE_END, Document

PROMPT = re.compile(r"(?:>>>|\.\.\.|In \[\d+\]:|\s*\.{3,}:)(?: |$)")
"""IPython drops these from the lines of a pasted session."""


@dataclass(frozen=True)
class Cell:
    path: str
    """Of its notebook, as reports give it."""
    number: int
    """From 1, Markdown cells included, as Ruff counts."""
    source: str
    """As typed, magics and all."""

    @cached_property
    def lines(self) -> list[str]:
        return LINE_END.split(self.source)

    def origins(self, first: int = 1) -> list[Origin]:
        """Its lines, from this one on."""
        return [Origin(self, line) for line in range(first, len(self.lines) + 1)]


class Origin(NamedTuple):
    cell: Cell
    line: int

    @property
    def text(self) -> str:
        return self.cell.lines[self.line - 1]


@dataclass(eq=False)
class CellCode(Document):
    """Python that was made of cells. Its locations are in those cells, as they were typed."""

    origins: Sequence[Origin | None] = ()
    """For each line of the text. None for one that comes from no cell."""

    def span(self, line: int, offset: int, end_line: int, end_offset: int) -> Location:
        own = super().span(line, offset, end_line, end_offset)
        first, last = self._origin(line), self._origin(end_line)
        if first is None:
            return own
        cell, column = first.cell, _typed_column(self.lines[line - 1], first.text, own.column, is_end=False)
        where = replace(own, path=cell.path, cell=cell.number, line=first.line, column=column)
        if last is None or last.cell is not cell:  # it goes on in a cell that appends to the same file
            return replace(where, end_line=first.line, end_column=len(first.text) + 1, text=first.text)
        end_column = _typed_column(self.lines[end_line - 1], last.text, own.end_column, is_end=True)
        text = "\n".join(cell.lines[first.line - 1 : last.line])
        return replace(where, end_line=last.line, end_column=end_column, text=text)

    def _origin(self, line: int) -> Origin | None:
        return self.origins[line - 1] if line <= len(self.origins) else None


def paired(code: str, typed: Sequence[Origin]) -> list[Origin]:
    """For each line of the code that IPython made of some typed lines, the one that it stands for.

    IPython keeps the order of lines. It only drops blank ones, and joins a magic's continuation lines.
    """
    waiting = (origin for origin in typed if not _is_blank(origin.text))
    origin, origins = typed[0], []
    for line in LINE_END.split(code):
        if _is_blank(line):
            origins.append(origin)
            continue
        origins.append(origin := next(waiting, origin))
        while origin.text.endswith("\\") and not line.endswith("\\") and (joined := next(waiting, None)):
            origin = joined
    return origins


def _is_blank(line: str) -> bool:
    return not line.strip() or bool(PROMPT.fullmatch(line))


def _typed_column(code: str, typed: str, column: int, *, is_end: bool) -> int:
    """Counts visible characters, since IPython strips indents and prefixes, and respaces `%time`."""
    columns = [index for index, character in enumerate(typed, 1) if not character.isspace()]
    if code == typed or not columns:
        return column
    before, after, whole = ("".join(text.split()) for text in (code[: column - 1], code[column - 1 :], typed))
    if whole.endswith(after):
        passed = len(whole) - len(after)
    elif whole.startswith(before):
        passed = len(before)
    else:  # inside the call that a magic became
        passed = len(whole) if is_end else 0
    return columns[max(passed - 1, 0)] + 1 if is_end else columns[min(passed, len(columns) - 1)]
