"""Faults that only running shows: gradients that stay zero, and those that the framework refuses to take."""

from __future__ import annotations

from collections.abc import Iterator

from tapewright.analysis.cuts import Cuts
from tapewright.analysis.faults import Cause, Fault
from tapewright.analysis.flow import Flow
from tapewright.analysis.lines import Lines
from tapewright.graph import Edge, Node, Op, Source, downstream, upstream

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
    suspect = next((node for node in suspects[:_MOST_SUSPECTS] if not _around(flow, node)), None)
    cause = Cause.FLAT
    if suspect is None and zero_weights(flow):
        return  # `dead-layer` names them
    if suspect is None:
        merges = [node for node in on_the_way if sum(edge.tail in flow.live for edge in node.inputs) > 1]
        differences = [node for node in merges if node.op in (Op.SUBTRACT, Op.DIVIDE) or _adds_negation(node)]
        suspect = next(iter(differences or on_the_way), flow.target)
        cause = Cause.CANCELS if differences else cause
    for edge in [edge for edge in suspect.inputs if edge.tail in flow.live][:1]:
        fault = Cuts(flow, "zero", []).at("zero-gradient-op", [edge], cause=cause)
        fault.sources = flow.call.sources
        yield fault


def zero_weights(flow: Flow) -> list[Node]:
    """The matrices that hold only zeros, where a weight's own value is known."""
    values = ((node, flow.call.value(node)) for node in flow.nodes(flow.connected))
    return [node for node, value in values if value is not None and value.ndim > 1 and not value.any()]


def held_flat(flow: Flow) -> Iterator[Fault]:
    """Weights that start beyond a limit never move, while the others learn. One that gets there may stay."""
    still = [source for source in flow.connected if source.quiet_since == 1 and source.norm == 0]
    after = downstream(
        flow.nodes(still), lambda edge: edge.carries_gradient and edge.head.op is not Op.MATMUL
    )
    for node in (node for node in after if node.op is Op.CLIP or node.function == "relu"):
        edge = next((edge for edge in node.inputs if edge.tail in after), None)
        free = _around(flow, node) if edge and _is_flat(flow, edge) else still
        if edge and (held := [source for source in still if source not in free]):
            place = Lines(flow.call).ran(node)
            yield Fault("zero-gradient-op", "zero", place, held, Cause.FLAT, [edge], may_be_meant=True)
            return


def _is_flat(flow: Flow, edge: Edge) -> bool:
    given, result = flow.call.value(edge.tail), flow.call.value(edge.head)
    if given is None or result is None or edge.head not in flow.gets_gradient:
        return False
    return bool((result == 0).all() if edge.head.op is Op.SQUASH else (given != result).all())


def _around(flow: Flow, node: Node) -> list[Source]:
    """The sources that have a way to the target which avoids it."""
    around = upstream([flow.target], lambda edge: edge.carries_gradient and edge.head is not node)
    return [source for source in flow.connected if flow.node(source) in around]


def _adds_negation(node: Node) -> bool:
    return node.op is Op.ADD and any(edge.tail.op is Op.NEGATE for edge in node.inputs)
