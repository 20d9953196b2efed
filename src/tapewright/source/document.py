"""One parsed file or notebook cell, and the locations of its nodes."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tapewright.findings import Location

# Only these end a line for Python; `str.splitlines` also breaks at form feeds and U+2028.
LINE_END = re.compile(r"\r\n|\r|\n")

Spanned = ast.expr | ast.stmt


def display_path(path: str | os.PathLike[str], folder: os.PathLike[str] | None = None) -> str:
    """The path as reports give it: relative to the working folder."""
    try:
        return os.path.relpath(path, folder)
    except ValueError:  # on another Windows drive
        return os.fspath(path)


@dataclass(eq=False)
class Document:
    path: str
    """As reports give it."""
    text: str
    tree: ast.Module
    cell: int | None = None
    encoding: str = "utf-8"

    @cached_property
    def lines(self) -> list[str]:
        return LINE_END.split(self.text)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def searches(self) -> dict[Hashable, Any]:
        """What has been looked for in it, so that a long file is not searched once for each of its parts."""
        return {}

    def release(self) -> None:
        """Free most of the tree at once. Caches and the cycles of classes would leave it to the collector.

        A node that is still in use, as by a value in an imported module, keeps its place and its text.
        """
        for statement in self.tree.body:
            if isinstance(statement, ast.ClassDef):
                statement.body.clear()
        self.tree.body.clear()
        for name in ("lines", "parents", "searches"):
            vars(self).pop(name, None)

    def locate(self, node: Spanned) -> Location:
        end_line = node.end_lineno or node.lineno
        return self.span(node.lineno, node.col_offset, end_line, node.end_col_offset or 0)

    def span(self, line: int, offset: int, end_line: int, end_offset: int) -> Location:
        """A location from the compiler's positions, which count UTF-8 bytes from 0."""
        text = "\n".join(self.lines[line - 1 : end_line])
        column, end_column = self._column(line, offset), self._column(end_line, end_offset)
        return Location(self.path, line, column, end_line, end_column, self.cell, text)

    def code(self, node: Spanned) -> str:
        """The node exactly as it is written."""
        where = self.locate(node)
        lines = where.text.split("\n")
        lines[-1] = lines[-1][: where.end_column - 1]
        lines[0] = lines[0][where.column - 1 :]
        return "\n".join(lines)

    def _column(self, line: int, offset: int) -> int:
        text = self.lines[line - 1] if line <= len(self.lines) else ""
        return len(text.encode(errors="replace")[:offset].decode(errors="ignore")) + 1
