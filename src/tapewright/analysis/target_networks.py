"""The network behind a bootstrapped target: whether it is a second one, and whether it is kept up to date."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.graph import Edge, Node, Op, upstream
from tapewright.graph.nodes import Nodes
from tapewright.source import changes
from tapewright.source.document import Document
from tapewright.source.mentions import calls_named
from tapewright.source.places import Place, callee_name, last_name

_PICKS = (Op.MAX, Op.INDEX, Op.MULTIPLY)
_LISTS_WEIGHTS = ("parameters", "named_parameters")
_RUNS_A_NETWORK = ("predict", "predict_on_batch", "call", "fit", "train_on_batch")


class Alias(NamedTuple):
    target: Place
    """The call of the network by its second name."""
    made_at: Place
    names: tuple[str, str]


def _computes(edge: Edge) -> bool:
    """A choice of action leads to data, and so does a variable's last assignment."""
    return edge.certain and edge.tail.smooth and edge.tail.op not in (Op.ASSIGN, Op.COPY, Op.UNKNOWN, Op.KEY)


def _passes(nodes: Iterable[Node]) -> list[Edge]:
    """The uses of layers' weights. Those of a copied network show their layer only as they are used."""
    uses = (edge for node in nodes for edge in node.inputs if edge.tail.op is Op.VARIABLE)
    return [edge for edge in uses if edge.tail.layer or (edge.head.layer and edge.head.op is Op.MATMUL)]


def _bootstrapped(flow: Flow) -> Nodes:
    """All that the value of the next state was computed from."""
    roles = flow.roles
    edges = [
        edge for edge in roles.bootstraps if edge in roles.targets or edge.head not in flow.gets_gradient
    ]
    # With neither a discount nor a choice of action, it may as well be an action that noise is added to.
    values = [edge.tail for edge in edges if edge.head.op is Op.MULTIPLY or edge.tail.op in _PICKS]
    return upstream(values, _computes)


def twin_behind_target(flow: Flow, among: set[Node]) -> list[Edge]:
    """The uses, in order, of weights that are laid out like the sources and give the next state's value."""
    own = set(flow.nodes(flow.call.sources))
    among = among - own
    uses = [edge for edge in _passes(_bootstrapped(flow) if among else ()) if edge.tail in among]
    shapes = Counter(weight.shape for weight in {edge.tail for edge in uses})
    is_twin = shapes and Counter(weight.shape for weight in own) <= shapes
    return sorted(uses, key=lambda edge: edge.head.time) if is_twin else []


def documents_of(flow: Flow) -> list[Document]:
    places = {flow.call.place, *(node.place for node in flow.call.graph.nodes if node.op is Op.VARIABLE)}
    return list(dict.fromkeys(each.document for place in places for each in place.stack))


def may_be_synced_unseen(used: Place, call: Place, documents: list[Document]) -> bool:
    """By a library that runs the loop, or by code that is not yet due and gets the network's weights."""
    name = last_name(getattr(used.node, "func", used.node))
    listings = (Place(each, node) for each in documents for node in calls_named(each, _LISTS_WEIGHTS))
    return used.node is call.node or any(
        _owner_name(each.node) == name and changes.may_run_later(each.statement, documents)
        for each in listings
    )


def _owner_name(call: ast.AST) -> str | None:
    callee = getattr(call, "func", None)
    return last_name(callee.value) if isinstance(callee, ast.Attribute) else None


def alias_of_sources(flow: Flow) -> Alias | None:
    """The trained network also gives the target, under a name that was meant for a second one."""
    bootstrapped, passes = _bootstrapped(flow), _passes(upstream([flow.target], _computes))
    still = [edge for edge in passes if edge.head in bootstrapped or edge.head not in flow.gets_gradient]
    learning = set(passes).difference(still)
    own = {edge.tail for edge in learning}.intersection(flow.nodes(flow.call.sources))
    if not any(edge.tail in own for edge in still):
        return None
    trained = _networks(edge.head for edge in learning if edge.tail in own)
    apart = _networks(edge.head for edge in passes if edge.tail not in own)
    gives_target = bootstrapped and all(edge.tail in own for edge in _passes(bootstrapped))
    for name, place in _networks(edge.head for edge in still if edge.tail in own).items():
        stores = [] if name in trained else changes.stores(place.document, name)
        for other in sorted(trained) if stores and not _is_an_option(stores) else ():
            is_synced, made = _are_synced(name, other, place.document), _binding(stores, other)
            # Two names alone mean nothing, as for an encoder that is shared on purpose.
            if made and (gives_target or is_synced or stores[1:] or changes.loops_around(made)):
                return Alias(place, made, (name, other))
            if is_synced and name not in apart:
                return Alias(place, stores[-1].statement, (name, other))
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
    return {name: place for name, place in found.items() if name not in ("", "self")}


def _binding(stores: list[Place], other: str) -> Place | None:
    """Where the second name is bound to what the first one means."""
    for store in stores:
        statement = store.statement.node
        if not isinstance(statement, ast.Assign):
            continue
        value = statement.value
        if (
            isinstance(value, ast.Call) and callee_name(value) == "copy" and value.args
        ):  # it shares the layers
            value = value.args[0]
        same = [value, *statement.targets]
        if isinstance(value, ast.Name):
            rivals = (each for each in changes.stores(store.document, other) if each.scope is store.scope)
            same += [
                e.node
                for e in rivals
                if last_name(getattr(e.parent, "value", e.node)) == value.id and isinstance(e.node, ast.expr)
            ]
        if any(last_name(each) == other and _owner(each) == _owner(store.node) for each in same):
            return store.statement
    return None


def _are_synced(name: str, other: str, document: Document) -> bool:
    copies = changes.weight_copies([document])
    return any({name, other} <= set(map(last_name, ast.walk(copy.node))) for copy in copies)


def _owner(node: ast.AST) -> str:
    return ast.unparse(node.value) if isinstance(node, ast.Attribute) else ""


def _is_an_option(stores: list[Place]) -> bool:
    """A program may offer to do without a target network. Then the choice is made where that is built."""
    for store in stores:
        is_beside_another = any(each != store and each.scope is store.scope for each in stores)
        is_set_up = is_beside_another or getattr(store.scope, "name", None) == "__init__"
        is_chosen = changes.is_conditional(store) and is_set_up and not changes.loops_around(store)
        if is_chosen or isinstance(getattr(store.parent, "value", None), ast.IfExp | ast.BoolOp):
            return True
    return False
