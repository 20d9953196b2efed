"""The statements that change a value after it was first set, or that copy weights."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from tapewright.source.document import Document
from tapewright.source.mentions import calls_named, nodes_near
from tapewright.source.places import Place
from tapewright.source.traced import RUNS_ONCE, advances, key_name

_COPIES = ("set_weights", "load_weights", "load_state_dict", "assign", "assign_add", "assign_sub", "copy_")
_CLONES = ("clone_model", "load_model", "deepcopy", "restore")


def enclosing(place: Place) -> Iterator[ast.AST]:
    """The nodes around a place, from the inside out, as far as its function."""
    node, scope = place.parent, place.scope
    while node is not None and node is not scope:
        yield node
        node = place.document.parents.get(node)


def loops_around(place: Place) -> list[ast.AST]:
    return [node for node in enclosing(place) if isinstance(node, ast.For | ast.While)]


def has_keyword(call: Place, name: str) -> bool:
    return any(each.arg == name for each in getattr(call.node, "keywords", ()))


def is_conditional(place: Place) -> bool:
    tests = (node.test for node in enclosing(place) if isinstance(node, ast.If | ast.IfExp))
    return any(not ast.unparse(test).startswith("__name__ ==") for test in tests)


def stores(document: Document, name: object) -> list[Place]:
    """The targets that end in this name or key, in the order of the file."""
    nodes = nodes_near(document, re.escape(str(name)))
    found = [
        Place(document, node)
        for node in nodes
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
        and isinstance(node.ctx, ast.Store)
        and key_name(node) == name
    ]
    return sorted(found, key=lambda place: place.node.lineno)


def changes(documents: Iterable[Document], name: object, *, is_field: bool) -> list[Place]:
    """The stores to a variable, or to a field of any object, other than those that give the first value."""
    found = []
    for document in dict.fromkeys(documents):
        seen = set()
        for place in stores(document, name):
            assert isinstance(place.node, ast.expr)
            scope, statement = place.scope, place.statement.node
            is_name = isinstance(place.node, ast.Name)
            if is_name and is_field:
                continue
            if isinstance(place.node, ast.Attribute) and not is_field:
                continue
            is_first = is_name and scope not in seen and not loops_around(place) and not declares(scope, name)
            seen.add(scope)
            is_made = getattr(scope, "name", None) in RUNS_ONCE
            if not (is_first or is_made) or (
                isinstance(statement, ast.stmt) and advances(place.node, statement)
            ):
                found.append(place.statement)
    return found


def the_change(documents: Iterable[Document], name: object, *, is_field: bool) -> Place | None:
    """The first of them, unless they lie in several functions."""
    found = changes(documents, name, is_field=is_field)
    repeated = [place for place in found if loops_around(place) or not isinstance(place.scope, ast.Module)]
    found = repeated or found[-1:]
    return found[0] if len({place.scope for place in found}) == 1 else None


def declares(scope: ast.AST, name: object) -> bool:
    return any(isinstance(n, ast.Global | ast.Nonlocal) and name in n.names for n in ast.walk(scope))


def weight_copies(documents: Iterable[Document]) -> list[Place]:
    """The calls that may give a network other weights than an optimizer does."""
    return [Place(each, call) for each in documents for call in calls_named(each, _COPIES + _CLONES)]


def may_run_later(place: Place, documents: list[Document], depth: int = 4) -> bool:
    """Whether it lies in a loop or under a condition, or a call that leads to it by name does."""
    name = getattr(place.scope, "name", "")
    if name in RUNS_ONCE:
        return False
    loops = [node for node in loops_around(place) if not _is_over_pairs(node)]
    if loops or is_conditional(place) or not depth or name.startswith(("on_", "__")):
        return True
    uses = [
        Place(document, node)
        for document in documents
        for node in (nodes_near(document, re.escape(name)) if name else ())
        if isinstance(node, ast.Name | ast.Attribute) and key_name(node) == name
    ]
    return any(
        getattr(use.parent, "func", None) is not use.node or may_run_later(use, documents, depth - 1)
        for use in uses
    )


def _is_over_pairs(loop: ast.AST) -> bool:
    """Such a loop goes through the weights of two networks, and not through time."""
    return isinstance(loop, ast.For) and isinstance(loop.iter, ast.Call) and key_name(loop.iter.func) == "zip"
