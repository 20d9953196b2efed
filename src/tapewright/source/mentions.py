"""Find the syntax that uses certain names, without walking a whole tree.

A search of the text says which lines to look at, and the tree decides. So a comment or a string never counts.
"""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

from tapewright.source.document import Document
from tapewright.source.places import callee_name

FunctionKey = tuple[str, int, int, int | None]

_WITH_LINES = (ast.stmt, ast.expr)
_OPENS, _ANY_CALL = re.compile(r"\s*\("), re.compile(r"\b(\w+)\s*\(")
_MOST_SEPARATE_SEARCHES = 30


def nodes_near(document: Document, pattern: str) -> list[ast.AST]:
    """Every node that touches a line on which the pattern matches, outer ones first."""
    if pattern not in document.searches:
        starts = [match.start() for match in re.finditer(pattern, _text(document))]
        document.searches[pattern] = _nodes_at(document, starts)
    found: list[ast.AST] = document.searches[pattern]
    return found


def calls_named(document: Document, names: Collection[str]) -> list[ast.Call]:
    wanted = frozenset(names)
    if wanted not in document.searches:
        nodes = _nodes_at(document, sorted(call_starts(_text(document), wanted)))
        document.searches[wanted] = [node for node in nodes if callee_name(node) in wanted]
    found: list[ast.Call] = document.searches[wanted]
    return found


def call_starts(text: str, names: Collection[str]) -> Iterator[int]:
    """Where the text looks like a call of one of these names, in any order."""
    if len(names) > _MOST_SEPARATE_SEARCHES:
        yield from (call.start() for call in _ANY_CALL.finditer(text) if call[1] in names)
        return
    for name in names:  # several times as fast as one pattern with alternatives
        start = text.find(name)
        while start >= 0:
            if _OPENS.match(text, start + len(name)):
                yield start
            start = text.find(name, start + 1)


def nodes_on_lines(document: Document, lines: list[int]) -> list[list[ast.stmt | ast.expr]]:
    """For each of these lines, which are in order: the nodes that touch it, outer ones first."""
    found: list[list[ast.stmt | ast.expr]] = [[] for _ in lines]
    for node in _touching(document, lines):
        if isinstance(node, _WITH_LINES):
            first, last = _first_line(node), node.end_lineno or node.lineno
            for index in range(bisect_left(lines, first), bisect_right(lines, last)):
                found[index].append(node)
    return found


def key_of(function: ast.AST) -> FunctionKey:
    """The same each time that its file is parsed, and hardly ever that of another function."""
    assert isinstance(function, _WITH_LINES)
    return getattr(function, "name", ""), function.lineno, function.col_offset, function.end_lineno


def defines(document: Document, name: str) -> bool:
    nodes = nodes_near(document, rf"def\s+{name}\b")
    return any(isinstance(node, ast.FunctionDef) and node.name == name for node in nodes)


def imported_modules(document: Document) -> set[str]:
    """Dotted names: `from a.b import c` gives `a.b.c`."""
    found: set[str] = set()
    for node in nodes_near(document, r"import\b"):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found.update(f"{node.module}.{alias.name}" for alias in node.names)
    return found


def holds(outer: ast.stmt | ast.expr, inner: ast.stmt | ast.expr) -> bool:
    """Going by their lines."""
    return outer.lineno <= inner.lineno <= (outer.end_lineno or outer.lineno)


def _text(document: Document) -> str:
    return "\n".join(document.lines) if "\r" in document.text else document.text


def _nodes_at(document: Document, starts: list[int]) -> list[ast.AST]:
    text, lines, line = _text(document), [], 1
    for previous, start in pairwise([0, *starts]):
        lines.append(line := line + text.count("\n", previous, start))
    return _touching(document, lines)


def _touching(document: Document, lines: list[int]) -> list[ast.AST]:
    found: list[ast.AST] = [document.tree] if lines else []
    for node in found:
        for name in node._fields:
            held: Any = getattr(node, name, None)
            if type(held) is list:
                found += [child for child in held if _touches(child, lines)]
            elif isinstance(held, ast.AST) and _touches(held, lines):
                found.append(held)
    return found


def _touches(node: object, lines: list[int]) -> bool:
    if not isinstance(node, _WITH_LINES):
        return isinstance(node, ast.AST) and bool(node._fields)
    first = _first_line(node)
    index = bisect_left(lines, first)
    return index < len(lines) and lines[index] <= (node.end_lineno or first)


def _first_line(node: ast.stmt | ast.expr) -> int:
    decorators = getattr(node, "decorator_list", None)
    return (decorators[0] if decorators else node).lineno
