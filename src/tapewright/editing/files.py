"""Edits to a file's text that leave its comments, layout and line ends as they are."""

from __future__ import annotations

import ast
import io
import tokenize
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property

from tapewright.findings import Location
from tapewright.source.document import LINE_END, Document, Spanned
from tapewright.source.reading import UnreadableError, parse


class NoEditError(Exception):
    """The code has a shape that a remedy cannot rewrite with confidence."""


class OutOfReachError(Exception):
    """The code is where no edit can be made, such as inside a magic. The message says where."""


@dataclass(frozen=True, order=True)
class Edit:
    path: str
    start: int
    end: int
    text: str

    def overlaps(self, other: Edit) -> bool:
        return self != other and self.path == other.path and self.start < other.end and other.start < self.end


class Change(IntEnum):
    """What an edit has to do to the loss."""

    NONE = auto()
    REFRESH = auto()
    """A value that was computed once follows the weights from now on. So the first loss stays as it is."""
    ROUNDING = auto()
    """A value is rounded in another way, or no longer, so the first loss changes only a little."""
    VALUE = auto()
    UPDATE = auto()
    """Training goes another way from the first update on. So the first loss, and its data, stay."""
    FINITE = auto()
    """A NaN or an infinity is avoided. The data stay, and a finite loss changes only a little."""
    LOSS = auto()
    """Another loss is taken of the same data and the same draws."""
    FORWARD = auto()
    """A model computes or draws something else, from the same batches."""


@dataclass(frozen=True)
class Proposal:
    """One way to mend one finding."""

    summary: str
    edits: tuple[Edit, ...]
    change: Change = Change.NONE
    changes_variables: bool = False
    """Whether it is meant to change which variables are updated."""
    is_fallback: bool = False
    """It is tried only while no other patch has passed, and so is nobody's rival."""


class File(Document):
    """A document that can describe edits to itself. Offsets count characters of `text`."""

    @property
    def content(self) -> str:
        """What is saved."""
        return self.text

    def applied(self, edits: Iterable[Edit]) -> File:
        text = self.edited(edits)
        try:
            return File(self.path, text, parse(text, self.path), encoding=self.encoding)
        except UnreadableError as error:
            raise NoEditError from error

    def placed(self, where: Location) -> Location:
        """A location of a report, in the lines and columns of `text`."""
        return where

    def where(self, node: Spanned) -> str:
        return f"{self.path}:{node.lineno}"

    def replace(self, node: Spanned, code: str) -> list[Edit]:
        """Comments inside the node that the new code lacks are kept, above its statement."""
        lost = [comment for comment in _comments(self.code(node)) if comment not in code]
        kept = self.insert_before(self.statement(node), "\n".join(lost)) if lost else []
        return [*kept, Edit(self.path, *self.extent(node), code)] if code != self.code(node) else []

    def remove(self, statement: ast.stmt) -> list[Edit]:
        """Its comments stay."""
        start, end = self._whole_lines(statement)
        left = _comments(LINE_END.sub("\n", self.text[start:end]))
        left += ["pass"] * (len(self.siblings(statement)) == 1)
        return [
            Edit(self.path, start, end, _indented("\n".join(left), self.indent(statement)) if left else "")
        ]

    def cut_out(self, first: ast.stmt, last: ast.stmt, leaving: str = "") -> list[Edit]:
        """Removes what `block` gives, for it to be inserted elsewhere."""
        start, end = self._line_starts[self._heading(first)], self._whole_lines(last)[1]
        return [Edit(self.path, start, end, leaving and _indented(leaving, self.indent(first)))]

    def rewrite(self, statement: ast.stmt, code: str) -> list[Edit]:
        """Puts whole lines in its place. Comments inside it that they lack are kept, above them."""
        start, end = self._whole_lines(statement)
        lost = [each for each in _comments(LINE_END.sub("\n", self.text[start:end])) if each not in code]
        return [Edit(self.path, start, end, _indented("\n".join([*lost, code]), self.indent(statement)))]

    def nested(self, code: str, *, like: ast.With | ast.FunctionDef | ast.For | ast.While) -> str:
        """The code, indented by as much as this statement indents its block."""
        return _indented(code, self.indent(like.body[0]).removeprefix(self.indent(like))).removesuffix("\n")

    def insert_before(self, statement: ast.stmt, code: str) -> list[Edit]:
        start, _ = self._whole_lines(statement)
        return [Edit(self.path, start, start, _indented(code, self.indent(statement)))]

    def insert_after(self, statement: ast.stmt, code: str) -> list[Edit]:
        _, end = self._whole_lines(statement)
        line_break = "" if self.text[end - 1] in "\r\n" else "\n"
        return [Edit(self.path, end, end, line_break + _indented(code, self.indent(statement)))]

    def block(self, first: ast.stmt, last: ast.stmt | None = None) -> str:
        """The lines of a run of statements, with their comments and without their indentation."""
        lines = self.lines[self._heading(first) : (last or first).end_lineno]
        quoted = _inside_strings("\n".join(lines))
        indent = self.indent(first)
        return "\n".join(
            line if row in quoted else line.removeprefix(indent) for row, line in enumerate(lines)
        )

    def splice(self, node: Spanned, parts: Mapping[ast.expr, str]) -> str:
        """The node's code, with other code in place of some of its descendants."""
        position, end = self.extent(node)
        pieces = []
        for part in sorted(parts, key=self.extent):
            start, after = self.extent(part)
            pieces += [self.text[position:start], parts[part]]
            position = after
        return LINE_END.sub("\n", "".join(pieces) + self.text[position:end])

    def edited(self, edits: Iterable[Edit]) -> str:
        newline = match[0] if (match := LINE_END.search(self.text)) else "\n"
        text = self.text
        for edit in sorted(set(edits), reverse=True):
            text = text[: edit.start] + edit.text.replace("\n", newline) + text[edit.end :]
        return text

    def extent(self, node: Spanned) -> tuple[int, int]:
        where = self.locate(node)
        starts = self._line_starts
        return starts[where.line - 1] + where.column - 1, starts[where.end_line - 1] + where.end_column - 1

    def statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
        return node

    def siblings(self, statement: ast.stmt) -> list[ast.stmt]:
        """The block that holds the statement."""
        blocks = (value for _, value in ast.iter_fields(self.parents[statement]) if isinstance(value, list))
        return next(block for block in blocks if statement in block)

    def indent(self, statement: ast.stmt) -> str:
        return self.lines[statement.lineno - 1][: self.locate(statement).column - 1]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in LINE_END.finditer(self.text)), len(self.text)]

    def _heading(self, statement: ast.stmt) -> int:
        """The row, from 0, at which the comments just above a statement begin."""
        row = self._line_starts.index(self._whole_lines(statement)[0])
        ends = [other.end_lineno or 0 for other in self.siblings(statement) if other.lineno <= row]
        # Neither the end of a string, nor the first two lines, where a shebang or a coding cookie stands.
        while row > max([2, *ends]) and self.lines[row - 1].lstrip().startswith("#"):
            row -= 1
        return row

    def _whole_lines(self, statement: ast.stmt) -> tuple[int, int]:
        end = self._line_starts[statement.end_lineno or statement.lineno]
        rest = self.text[self.extent(statement)[1] : end].strip(" \t\r\n;")
        if self.indent(statement).strip() or rest[:1] not in ("", "#"):
            raise NoEditError  # it shares a line with another statement
        return self._line_starts[statement.lineno - 1], end


def _indented(code: str, indent: str) -> str:
    quoted = _inside_strings(code)
    rows = enumerate(code.split("\n"))
    return "".join(f"{indent if line and row not in quoted else ''}{line}\n" for row, line in rows)


def _tokens(code: str) -> list[tokenize.TokenInfo]:
    # Inside brackets, indentation and line breaks mean nothing, so any fragment tokenises.
    return list(tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline))


def _comments(code: str) -> list[str]:
    return [token.string for token in _tokens(code) if token.type == tokenize.COMMENT]


def _inside_strings(code: str) -> set[int]:
    """The rows, from 0, that continue a string: their leading spaces are data."""
    return {row for token in _tokens(code) for row in range(token.start[0], token.end[0])}
