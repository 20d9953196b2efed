"""Where something happened: an expression or a statement, and the calls that led to it."""

from __future__ import annotations

import ast
from typing import NamedTuple

from tapewright.findings import Location
from tapewright.source.document import Document, Spanned

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Scope = Function | ast.Module

_LONGEST_QUOTE = 70


class Place(NamedTuple):
    document: Document
    node: Spanned
    caller: Place | None = None

    @property
    def stack(self) -> list[Place]:
        """The calls that led here, outermost first, and then this place."""
        places = [self]
        while caller := places[-1].caller:
            places.append(caller)
        return places[::-1]

    @property
    def location(self) -> Location:
        if not hasattr(self.node, "body") or not isinstance(self.node, ast.stmt):
            return self.document.locate(self.node)
        line = self.node.lineno
        header = self.document.lines[line - 1].rstrip()  # all that is shown of a compound statement
        return self.document.span(line, self.node.col_offset, line, len(header.encode()))

    @property
    def code(self) -> str:
        """On one line."""
        return " ".join(self.document.code(self.node).split())

    @property
    def quoted(self) -> str:
        """For a message: between backticks, and shortened if it is long."""
        is_compound = isinstance(self.node, ast.stmt) and hasattr(self.node, "body")
        code = self.location.text.strip() if is_compound else self.code
        return f"`{code if len(code) <= _LONGEST_QUOTE else code[: _LONGEST_QUOTE - 3] + '...'}`"

    @property
    def parent(self) -> ast.AST | None:
        return self.document.parents.get(self.node)

    @property
    def statement(self) -> Place:
        node: ast.AST = self.node
        while not isinstance(node, ast.stmt) and node in self.document.parents:
            node = self.document.parents[node]
        return self.at(node) if isinstance(node, ast.stmt) else self

    @property
    def scope(self) -> Scope:
        node = self.parent or self.document.tree
        while not isinstance(node, Scope):
            node = self.document.parents[node]
        return node

    def at(self, node: Spanned) -> Place:
        return Place(self.document, node, self.caller)

    def argument(self, position: int, *keywords: str) -> Place | None:
        """One argument of this call, if it is written out."""
        if not isinstance(self.node, ast.Call):
            return None
        named = [keyword.value for keyword in self.node.keywords if keyword.arg in keywords]
        return next(map(self.at, named + self.node.args[position : position + 1]), None)


NOWHERE = Place(Document("<unknown>", "", ast.Module([], [])), ast.Pass(lineno=1, col_offset=0))
"""For what happened with none of the user's code on the stack."""


def last_name(node: ast.AST) -> str | None:
    """`c` for `a.b.c`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None


def callee_name(node: ast.AST) -> str | None:
    return last_name(node.func) if isinstance(node, ast.Call) else None
