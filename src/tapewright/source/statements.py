"""How the statements around a call stand to it."""

from __future__ import annotations

import ast

from tapewright.source.changes import enclosing
from tapewright.source.mentions import nodes_near
from tapewright.source.places import Place


def uncalled(near: Place, method: str) -> Place | None:
    """A statement that only names the method, in one of the functions that led to this place."""
    for place in reversed(near.stack):
        for node in nodes_near(place.document, method):
            match node:
                case ast.Expr(ast.Attribute(attr=name)) if name == method:
                    if place.at(node).scope is place.scope:
                        return place.at(node)
    return None


def is_written_before(one: Place, other: Place) -> bool:
    """In the innermost function that both were run from."""
    for first, second in zip(one.stack, other.stack, strict=False):
        if first.node is not second.node:
            return first.scope is second.scope and first.node.lineno < second.node.lineno
    return False


def conditions_of(place: Place) -> set[tuple[ast.AST, bool]]:
    """Each branch that it lies in, through its callers too, and whether on its first side."""
    found: set[tuple[ast.AST, bool]] = set()
    for each in place.stack:
        inner: ast.AST = each.node
        for node in enclosing(each):
            if isinstance(node, ast.If) and inner is not node.test:
                found.add((node, inner in node.body))
            elif isinstance(node, ast.IfExp | ast.BoolOp | ast.ExceptHandler | ast.match_case):
                found.add((node, inner is not getattr(node, "orelse", None)))
            inner = node
    return found


def exclude_each_other(one: Place, other: Place) -> bool:
    """Whether they lie on the two sides of a branch."""
    return not conditions_of(other).isdisjoint((node, not side) for node, side in conditions_of(one))
