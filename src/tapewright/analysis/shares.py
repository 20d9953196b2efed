"""Split a loss into the terms that its author wrote, such that their gradients add up to its own."""

from __future__ import annotations

import ast
from collections import defaultdict

from tapewright.analysis.flow import Flow
from tapewright.analysis.normal_form import LINEAR, SUMS
from tapewright.findings.shares import Term
from tapewright.graph import Edge, Node
from tapewright.source.places import NOWHERE, Place, callee_name

_MOST_TERMS = 12
_LEFT_TO_A_LIBRARY = ("fit", "train_on_batch", "compute_loss")


def written_terms(flow: Flow) -> dict[Term, list[Node]]:
    """Those that one line gives on each turn of a loop count as one. Empty if there is nothing to split."""
    terms = defaultdict(list)
    pending = [flow.target]
    while pending:
        chain = _chain(flow, pending.pop())
        operands = _operands(flow, chain[-1])
        if len(operands) > 1 and chain[-1].op in SUMS and (chain[-1].is_single or not chain[-1].layer):
            pending += (edge.tail for edge in reversed(operands))
        else:
            terms[_term(chain)].append(chain[0])
    return dict(terms) if 1 < len(terms) <= _MOST_TERMS else {}


def _chain(flow: Flow, top: Node) -> list[Node]:
    """Down through scales and reductions."""
    chain = [top]
    while len(operands := _operands(flow, chain[-1])) == 1:
        chain.append(operands[0].tail)
    return chain


def _operands(flow: Flow, node: Node) -> list[Edge]:
    """None if one of them serves the loss in another way too, or lies inside a compiled function."""
    edges = [edge for edge in node.inputs if edge.carries_gradient and edge.tail in flow.live]

    def is_own(edge: Edge) -> bool:
        uses = [use for use in edge.tail.uses if use.carries_gradient and use.head in flow.gets_gradient]
        return len(uses) == 1 and edge.tail.is_operation and not edge.tail.called_at

    return edges if node.op in LINEAR and all(map(is_own, edges)) else []


def _term(chain: list[Node]) -> Term:
    place = chain[0].place
    if place is NOWHERE or callee_name(place.node) in _LEFT_TO_A_LIBRARY:
        layer = next((node.layer for node in chain if node.layer), None)
        built = layer.built if layer else None
        return Term(layer.name if layer else "penalties", built.location if built else None)
    named = next(filter(None, (_name(node.place) for node in chain)), place)
    return Term(named.code, named.location)


def _name(place: Place) -> Place | None:
    while isinstance(place.parent, ast.Return) and place.caller:
        place = place.caller
    return place.at(place.parent.targets[0]) if isinstance(place.parent, ast.Assign) else None
