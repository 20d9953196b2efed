"""The ways in which a module holds a weight without registering it. `run` and `check` share these words."""

from __future__ import annotations

import ast
from typing import NamedTuple

from tapewright.graph import Node
from tapewright.graph.facts.layers import Untracked
from tapewright.source import changes
from tapewright.source.places import Place


class Hiding(NamedTuple):
    reason: str
    advice: str


def in_container(*, is_dict: bool, of_layers: bool) -> Hiding:
    kind = f"nn.{'Module' if of_layers else 'Parameter'}{'Dict' if is_dict else 'List'}"
    what = "dictionary" if is_dict else "list"
    return Hiding(f"`parameters()` does not look into a plain {what}", f"use `{kind}`")


COMPUTED = Hiding(
    "this keeps a tensor that is computed from the parameter, and not the parameter",
    "convert or scale the data first, and make `nn.Parameter(...)` the outermost call",
)
PLAIN_TENSOR = Hiding(
    "`parameters()` leaves out a plain tensor, even one that requires a gradient",
    "wrap it in `nn.Parameter`",
)


def untracked(weight: Node, made: Place, attribute: str, hiding: Hiding, *, is_plain: bool) -> Untracked:
    """It points at the assignment to the attribute, in the innermost function of the making that has one."""
    stores = (
        store
        for place in reversed(made.stack)
        for store in changes.stores(place.document, attribute)
        if isinstance(store.node, ast.Attribute) and store.scope is place.scope
    )
    store = next(stores, None) or _stored_by_a_class(made, attribute)
    value = getattr(store.statement.node, "value", None) if store else None
    if store and value:
        return Untracked(weight, store.at(value), *hiding, is_plain, True, store.code)
    return Untracked(weight, made, *hiding, is_plain, True, attribute)


def _stored_by_a_class(made: Place, attribute: str) -> Place | None:
    """For weights that are made first, and then handed to the model."""
    stores = [
        each for each in changes.stores(made.document, attribute) if isinstance(each.node, ast.Attribute)
    ]
    return stores[0] if len(stores) == 1 else None
