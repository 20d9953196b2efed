"""Faults that only running shows: gradients that stay zero, and those that the framework refuses to take."""

from __future__ import annotations

from collections.abc import Iterator

from tapewright.analysis.cuts import Cuts
from tapewright.analysis.faults import Cause, Fault
from tapewright.analysis.flow import Flow
from tapewright.graph import Node, Op, upstream

# Operations whose gradient is zero over a whole range of inputs, the likeliest first.
_FLAT_SOMEWHERE = (Op.CLIP, Op.SELECT, Op.SQUASH, Op.SOFTMAX)
_MOST_SUSPECTS = 16


def may_be_flat(op: Op | None) -> bool:
    """Whether it can stop a gradient for a range of inputs. A loss that holds a softmax can."""
    return op in (*_FLAT_SOMEWHERE, Op.LOG_SOFTMAX, Op.CROSS_ENTROPY)


def undefined_gradients(flow: Flow) -> Iterator[Fault]:
    cuts = Cuts(flow, "none", flow.call.sources)
    for node in sorted(flow.gets_gradient, key=lambda node: node.time):
        for edge in node.inputs:
            if edge.cut == "no-gradient-op" and edge.tail in flow.computed and node.smooth:
                yield cuts.at(edge.cut, [edge])


def vanishing(flow: Flow) -> Iterator[Fault]:
    """No operation was seen to give zeros, so name the likeliest one that every way goes through."""
    on_the_way = sorted(flow.live.keys() & flow.gets_gradient, key=lambda node: node.time, reverse=True)
    suspects = [node for op in _FLAT_SOMEWHERE for node in on_the_way if node.op is op]
    if flow.call.observed and flow.call.observed.saw_backward_pass:
        suspects = [node for node in suspects if node.called_at]  # it was not seen inside compiled functions
    suspect = next((node for node in suspects[:_MOST_SUSPECTS] if _is_on_every_way(flow, node)), None)
    cause = Cause.FLAT
    if suspect is None:
        merges = [node for node in on_the_way if sum(edge.tail in flow.live for edge in node.inputs) > 1]
        differences = [node for node in merges if node.op in (Op.SUBTRACT, Op.DIVIDE) or _adds_negation(node)]
        suspect = next(iter(differences or on_the_way), flow.target)
        cause = Cause.CANCELS if differences else cause
    for edge in [edge for edge in suspect.inputs if edge.tail in flow.live][:1]:
        fault = Cuts(flow, "zero", []).at("zero-gradient-op", [edge], cause=cause)
        fault.sources = flow.call.sources
        yield fault


def _is_on_every_way(flow: Flow, node: Node) -> bool:
    around = upstream([flow.target], lambda edge: edge.carries_gradient and edge.head is not node)
    return around.keys().isdisjoint(flow.nodes(flow.connected))


def _adds_negation(node: Node) -> bool:
    return node.op is Op.ADD and any(edge.tail.op is Op.NEGATE for edge in node.inputs)
