"""The names by which the user would recognise the parts of a gradient call."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from tapewright.graph import GradientCall, Node, Op, Source
from tapewright.source.places import NOWHERE, Place, last_name


def of_target(call: GradientCall) -> str:
    return call.target_argument.quoted if call.target_argument else "the loss"


def list_of_sources(call: GradientCall) -> Place | None:
    """Where it is written out. A program that only reads the gradients after the call has none."""
    listed = call.sources_argument
    if (
        listed
        and call.implies_sources
        and (listed.node is call.place.node or last_name(listed.node) == "grad")
    ):
        return None
    return listed


def of_source(call: GradientCall, source: Source) -> str:
    if source.name:
        return source.name
    written = as_written(call, source)
    return written.code if written else of_node(call.graph.sources[source])


def as_written(call: GradientCall, source: Source) -> Place | None:
    """The expression among the call's arguments that is just this source."""
    listed = list_of_sources(call)
    if listed is None or source not in call.sources:
        return None
    items = listed.node.elts if isinstance(listed.node, ast.List | ast.Tuple) else [listed.node]
    return listed.at(items[call.sources.index(source)]) if len(items) == len(call.sources) else None


def of_node(node: Node) -> str:
    if node.is_weight and node.name:
        return node.name
    for place in reversed(node.place.stack):
        parent = place.parent
        if isinstance(parent, ast.Assign):
            return place.at(parent.targets[0]).code
        if isinstance(parent, ast.Tuple) and node.is_weight and (target := _unpacked_into(place, parent)):
            return target.code
        if isinstance(parent, ast.Dict) and place.node in parent.values:
            key = parent.keys[parent.values.index(place.node)]
            return place.at(key or parent).code.strip("'\"")
    if node.is_weight and node.place is NOWHERE and node.shape is not None:
        return f"weights of shape {node.shape}"
    kind = "variable" if node.op is Op.VARIABLE else "tensor"
    return kind if node.place is NOWHERE else f"{kind} from line {node.place.location.line}"


def _unpacked_into(item: Place, items: ast.Tuple) -> Place | None:
    """`b` for the second call in `a, b = f(), f()`."""
    match item.at(items).parent:
        case ast.Assign([ast.Tuple(targets)]) if len(targets) == len(items.elts):
            return next(item.at(t) for t, each in zip(targets, items.elts, strict=True) if each is item.node)
    return None


def listing(names: Iterable[str], most: int = 3) -> str:
    """`a`, `b` and 4 more."""
    items = list(dict.fromkeys(names))
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
