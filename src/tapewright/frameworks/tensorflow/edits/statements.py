"""Which statements of a block hand tensors to which."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable

from tapewright.editing import syntax
from tapewright.editing.files import File
from tapewright.editing.kinds import callee

_ESCAPES = ("bool", "float", "int", ".item", ".numpy", ".tolist", "numpy.", "math.", "statistics.")


def feeds(statement: ast.stmt, readers: Iterable[ast.stmt]) -> bool:
    return any(syntax.names(statement, ast.Store) & syntax.names(reader) for reader in readers)


def derived(first: ast.stmt, later: list[ast.stmt], also: Collection[ast.stmt] = ()) -> list[ast.stmt]:
    """Those of the later statements that use what the first has made, directly or through each other."""
    found = [first]
    for statement in later:
        if statement in also or any(feeds(earlier, [statement]) for earlier in found):
            found.append(statement)
    return found[1:]


def carriers(file: File, first: ast.stmt, tape: ast.With) -> list[ast.stmt]:
    """The statement, and the later assignments in its block by which its results reach the tape as tensors.

    What is taken out of TensorFlow on the way is a snapshot, or a decision, and stays where it is.
    """
    found = [first]
    for statement in (s for s in _ahead_of(file, first, tape) if s.lineno > first.lineno):
        made = [name for earlier in found for name in syntax.names(earlier, ast.Store)]
        if any(not _escapes(file, read) for name in made for read in syntax.reads(statement, name)):
            found.append(statement)
    chain: list[ast.stmt] = [tape]
    for statement in reversed(found):
        if statement is first or feeds(statement, chain):
            chain.append(statement)
    return chain[:0:-1]


def peers(file: File, first: ast.stmt, tape: ast.With) -> list[ast.stmt]:
    """The other assignments in its block that call the same model, and hand the tape a tensor."""
    own = (call.func for call in syntax.calls(first) if not syntax.qualified(file, call.func))
    models = set(map(ast.unparse, own))
    return [
        statement
        for statement in _ahead_of(file, first, tape)
        if statement is not first
        and any(ast.unparse(c.func) in models and not _escapes(file, c) for c in syntax.calls(statement))
        and feeds(carriers(file, statement, tape)[-1], [tape])
    ]


def _ahead_of(file: File, first: ast.stmt, tape: ast.With) -> list[ast.stmt]:
    """The assignments in the first's block that run before the tape."""
    is_elsewhere = syntax.scope_of(file, first) is not syntax.scope_of(file, tape)
    found = (s for s in file.siblings(first) if isinstance(s, ast.Assign | ast.AugAssign))
    return [statement for statement in found if is_elsewhere or statement.lineno < tape.lineno]


def _escapes(file: File, node: ast.AST) -> bool:
    around = (callee(file, up) for up in (node, *syntax.ancestors(file, node)) if isinstance(up, ast.Call))
    return any(name in _ESCAPES or f"{name.partition('.')[0]}." in _ESCAPES for name in around)
