"""A draw that cuts one way to the loss while another stays open, so that no gradient is missing."""

from __future__ import annotations

from collections.abc import Iterator

from tapewright.analysis.faults import Cause, Fault
from tapewright.analysis.flow import Flow
from tapewright.analysis.lines import Lines
from tapewright.graph import Edge, Node, Op, carries_gradient, downstream


def unlearnt_draws(flow: Flow) -> Iterator[Fault]:
    """Continuous draws that a network turns into the loss, and whose probability nothing rewards."""
    draws = (edge for node in flow.ancestors if node.op is Op.SAMPLE for edge in node.inputs)
    cuts = {edge.head.place: edge for edge in draws if _leaves_this_pass(flow, edge)}
    for edge in cuts.values():
        if _feeds_a_network(flow, edge.head) and not _is_rewarded(flow, edge.head):
            place = Lines(flow.call).ran(edge.head)
            yield Fault("no-gradient-op", "silent", place, [], Cause.DRAW, [edge], may_be_meant=True)


def _leaves_this_pass(flow: Flow, edge: Edge) -> bool:
    return bool(edge.cut and edge.certain and edge.head.recorded) and edge.tail in flow.live


def _feeds_a_network(flow: Flow, draw: Node) -> bool:
    drawn = downstream([draw], lambda edge: edge.head.op is Op.SAMPLE)
    results = [node for node in drawn if any(edge.head not in drawn for edge in node.uses)]
    uses = downstream(filter(lambda node: node.smooth, results), carries_gradient)
    layers = (node for node in uses if node.op is Op.MATMUL and node in flow.gets_gradient)
    return any(edge.tail.is_weight for layer in layers for edge in layer.inputs)


def _is_rewarded(flow: Flow, draw: Node) -> bool:
    """Whether something live that depends on it, as its log-probability does, is weighted by a score."""
    after = downstream([draw])
    for product in (node for node in after if node.op is Op.MULTIPLY and node in flow.gets_gradient):
        sides = [edge.tail for edge in product.inputs]
        scores = [side for side in sides if side not in flow.live and (side in after or not side.is_single)]
        if scores and any(side in flow.live and side in after for side in sides):
            return True
    return False
