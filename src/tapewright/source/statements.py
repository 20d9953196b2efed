"""Statements near a call that look like a slip."""

from __future__ import annotations

import ast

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
