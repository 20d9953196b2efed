"""Which statements may have given a name or an attribute the value that it has at some point."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tapewright.source.document import Document
from tapewright.source.places import Function, Place, Scope

EACH = ...
"""In a selector: any one item of an iterable."""

Selector = tuple[object, ...]
"""Indices and keys that lead to one part of a value."""

_ADDS_ONE = {"append", "appendleft", "add", "put", "insert"}
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Definition(NamedTuple):
    """`target[into] = value[out_of]`, in whatever syntax."""

    target: ast.expr
    value: ast.expr | ast.AugAssign
    out_of: Selector = ()
    into: Selector | None = ()
    """None where the value goes somewhere unknown inside the target, as in `buffer.store(value)`."""

    @property
    def replaces(self) -> bool:
        return self.into == ()


def definitions_in(node: ast.AST) -> Iterator[Definition]:
    """Those that this one node makes; its children are not searched."""
    match node:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _unpack(target, value, ())
        case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target, value):
            yield from _unpack(target, value, ())
        case ast.AugAssign(target):
            yield from _unpack(target, node, ())
        case ast.For(target, iterable) | ast.comprehension(target, iterable):
            yield from _unpack(target, iterable, (EACH,))
        case ast.withitem(value, ast.expr() as target):
            yield from _unpack(target, value, ())
        case ast.Expr(ast.Call(ast.Attribute(receiver, method), arguments, keywords)):
            one_item = method in _ADDS_ONE and len(arguments) == 1
            for value in [*arguments, *(keyword.value for keyword in keywords)]:
                into = (EACH,) if one_item else None
                yield from _unpack(receiver, value, (), into)


def _unpack(
    target: ast.expr, value: ast.expr | ast.AugAssign, out_of: Selector, into: Selector | None = ()
) -> Iterator[Definition]:
    match target:
        case ast.Tuple(parts) | ast.List(parts):
            exact = not any(isinstance(part, ast.Starred) for part in parts)
            for index, part in enumerate(parts):
                yield from _unpack(part, value, (*out_of, index if exact else EACH))
        case ast.Starred(inner):
            yield from _unpack(inner, value, out_of, (EACH,))
        case ast.Subscript(container, index):
            yield from _unpack(container, value, out_of, None if into is None else (key_of(index), *into))
        case ast.Name() | ast.Attribute():
            yield Definition(target, value, out_of, into)


def key_of(index: ast.expr) -> object:
    return index.value if isinstance(index, ast.Constant) and isinstance(index.value, str | int) else EACH


def walk_scope(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node that runs as part of these, which leaves out the bodies of nested functions."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Function | ast.ClassDef):
            pending.extend(ast.iter_child_nodes(node))


def of_name(name: str, roots: Iterable[ast.AST]) -> list[Definition]:
    return [
        definition
        for node in walk_scope(roots)
        if not isinstance(node, ast.comprehension)
        for definition in definitions_in(node)
        if _is_name(definition.target, name)
    ]


def of_attribute(attribute: str, document: Document) -> list[Definition]:
    return [
        definition
        for node in ast.walk(document.tree)
        for definition in definitions_in(node)
        if isinstance(definition.target, ast.Attribute) and definition.target.attr == attribute
    ]


def reaching(use: Place, name: str) -> tuple[list[Definition], bool]:
    """The definitions in the same scope that can reach a use, and whether one of them must have run."""
    found: list[Definition] = []
    parents = use.document.parents
    child: ast.AST = use.node
    while child in parents:
        parent = parents[child]
        binders = _binders(parent, child)
        if bound := [d for node in binders for d in definitions_in(node) if _is_name(d.target, name)]:
            return found + bound, True
        for earlier in reversed(_statements_before(parent, child)):
            found += of_name(name, [earlier])
            if any(d.replaces and _is_name(d.target, name) for d in _certain(earlier)):
                return found, True
        if isinstance(parent, ast.For | ast.While):
            found += of_name(name, parent.body)  # from the turn before
        if isinstance(parent, Scope):
            break
        child = parent
    return found, False


def _binders(parent: ast.AST, child: ast.AST) -> list[ast.AST]:
    """The loop headers of `parent` that bind names for `child`."""
    if isinstance(parent, ast.For) and child is not parent.iter:
        return [parent]
    if isinstance(parent, _COMPREHENSIONS):
        loops: list[ast.AST] = list(parent.generators)
        return loops[: loops.index(child)] if child in loops else loops
    return []


def _statements_before(parent: ast.AST, child: ast.AST) -> list[ast.stmt]:
    for field in ("body", "orelse", "finalbody"):
        block = getattr(parent, field, None)
        if isinstance(block, list) and child in block:
            return block[: block.index(child)]
    return []


def _certain(statement: ast.stmt) -> Iterator[Definition]:
    """The definitions that are made whenever the statement runs."""
    if isinstance(statement, ast.With):
        for inner in statement.body:
            yield from _certain(inner)
    elif not isinstance(statement, ast.For):
        yield from definitions_in(statement)


def _is_name(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name
