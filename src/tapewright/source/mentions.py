"""Find the syntax that uses certain names, without walking a whole tree.

A search of the text says which lines to look at, and the tree decides. So a comment or a string never counts.
"""

from __future__ import annotations

import ast
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from typing import Any

from tapewright.source.document import Document
from tapewright.source.places import callee_name

_WITH_LINES = (ast.stmt, ast.expr)


def nodes_near(document: Document, pattern: str) -> Iterator[ast.AST]:
    """Every node that touches a line on which the pattern matches, outer ones first."""
    text = "\n".join(document.lines) if "\r" in document.text else document.text
    lines, start, line = [], 0, 1
    for match in re.finditer(pattern, text):
        line, start = line + text.count("\n", start, match.start()), match.start()
        lines.append(line)
    pending: list[ast.AST] = [document.tree] if lines else []
    for node in pending:
        yield node
        for name in node._fields:
            held: Any = getattr(node, name, None)
            pending += [
                child for child in (held if type(held) is list else (held,)) if _touches(child, lines)
            ]


def calls_named(document: Document, names: Collection[str]) -> list[ast.Call]:
    nodes = nodes_near(document, rf"(?:{'|'.join(map(re.escape, names))})\s*\(") if names else ()
    return [node for node in nodes if isinstance(node, ast.Call) and callee_name(node) in names]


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


def _touches(node: object, lines: list[int]) -> bool:
    if not isinstance(node, _WITH_LINES):
        return isinstance(node, ast.AST) and bool(node._fields)
    decorators = getattr(node, "decorator_list", None)
    first = (decorators[0] if decorators else node).lineno
    index = bisect_left(lines, first)
    return index < len(lines) and lines[index] <= (node.end_lineno or first)
