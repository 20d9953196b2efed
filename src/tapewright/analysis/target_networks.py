"""The network behind a bootstrapped target: whether it is a second one, and whether it is kept up to date."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.graph import Edge, Node, Op, upstream
from tapewright.source import changes
from tapewright.source.document import Document
from tapewright.source.places import Place, callee_name, last_name

_RUNS_A_NETWORK = ("predict", "predict_on_batch", "call")


class Alias(NamedTuple):
    target: Place
    """The call of the network by its second name."""
    made_at: Place
    names: tuple[str, str]


def _computes(edge: Edge) -> bool:
    """A choice of action leads to data, and so does a variable's last assignment."""
    return edge.certain and edge.tail.smooth and edge.tail.op not in (Op.ASSIGN, Op.COPY, Op.UNKNOWN, Op.KEY)


def _passes(nodes: Iterable[Node]) -> list[Edge]:
    return [edge for node in nodes for edge in node.inputs if edge.tail.op is Op.VARIABLE and edge.tail.layer]


def twin_behind_target(flow: Flow) -> list[Edge]:
    """The uses of weights that are laid out like the sources, and that give the value of the next state."""
    own = set(flow.nodes(flow.call.sources))
    behind = upstream([edge.tail for edge in flow.roles.targets], _computes)
    uses = [edge for edge in _passes(behind) if edge.tail not in own]
    shapes = Counter(weight.shape for weight in {edge.tail for edge in uses})
    return uses if shapes and Counter(weight.shape for weight in own) <= shapes else []


def documents_of(flow: Flow) -> list[Document]:
    places = {flow.call.place, *(node.place for node in flow.call.graph.nodes if node.op is Op.VARIABLE)}
    return list(dict.fromkeys(each.document for place in places for each in place.stack))


def alias_of_sources(flow: Flow) -> Alias | None:
    """The trained network also gives the target, under a name that was meant for a second one."""
    own = set(flow.nodes(flow.call.sources))
    bootstrapped = upstream([edge.tail for edge in flow.roles.targets], _computes)
    passes = _passes(upstream([flow.target], _computes))
    is_still = {edge: edge.head in bootstrapped or edge.head not in flow.gets_gradient for edge in passes}
    trained = _networks(edge.head for edge in passes if edge.tail in own and not is_still[edge])
    apart = _networks(edge.head for edge in passes if edge.tail not in own)
    for name, place in _networks(edge.head for edge in passes if is_still[edge]).items():
        if name not in trained and name not in apart:
            for other in trained:
                if made := _sharing(name, other, place.document):
                    return Alias(place, made, (name, other))
    return None


def _networks(nodes: Iterable[Node]) -> dict[str, Place]:
    """What is called on the way to these operations, by its last name."""
    found: dict[str, Place] = {}
    for place in (each for inner in dict.fromkeys(node.place for node in nodes) for each in inner.stack):
        if isinstance(place.node, ast.Call):
            callee = place.node.func
            if isinstance(callee, ast.Attribute) and callee.attr in _RUNS_A_NETWORK:
                callee = callee.value
            found.setdefault(last_name(callee) or "", place)
    found.pop("", None)
    return found


def _sharing(name: str, other: str, document: Document) -> Place | None:
    """Where the second name is bound to the first network, or to one that a sync was to keep up with it."""
    stores = changes.stores(document, name)
    for store in stores:
        statement = store.statement.node
        if isinstance(statement, ast.Assign) and not _is_an_option(store, stores):
            for value in (statement.value, *statement.targets):
                value = (
                    value.args[0]
                    if isinstance(value, ast.Call) and callee_name(value) == "copy" and value.args
                    else value
                )
                if last_name(value) == other and _owner(value) == _owner(store.node):
                    return store.statement
    mentioned = (
        {last_name(part) for part in ast.walk(copy.node)} for copy in changes.weight_copies([document])
    )
    is_synced = any({name, other} <= names for names in mentioned)
    return stores[-1].statement if is_synced and stores and not any(map(_is_chosen, stores)) else None


def _owner(node: ast.AST) -> str:
    return ast.unparse(node.value) if isinstance(node, ast.Attribute) else ""


def _is_chosen(store: Place) -> bool:
    return changes.is_conditional(store) or isinstance(getattr(store.parent, "value", None), ast.IfExp)


def _is_an_option(store: Place, stores: list[Place]) -> bool:
    """A program may offer to do without a target network. Then the choice is made where that is built."""
    is_beside_another = any(each != store and each.scope is store.scope for each in stores)
    is_set_up = is_beside_another or getattr(store.scope, "name", None) == "__init__"
    return changes.is_conditional(store) and is_set_up and not changes.loops_around(store)
