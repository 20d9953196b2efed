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
