"""A loss that reads what was collected earlier, while the scope holds a forward pass that trains nothing.

To collect values without a gradient is right. The line to edit is that of the fresh pass.
"""

from __future__ import annotations

from tapewright.analysis import roles
from tapewright.analysis.cuts import end_of_first_cut
from tapewright.analysis.faults import Cause, Fault
from tapewright.analysis.flow import Flow
from tapewright.analysis.intent import is_never_read
from tapewright.analysis.lines import Lines
from tapewright.analysis.roles import Way
from tapewright.analysis.sources import flow_ends
from tapewright.analysis.ways import Ways
from tapewright.findings import Symptom
from tapewright.graph import Edge, Node, Op, Source, upstream


def in_place_of(flow: Flow, way: Way, sources: list[Source], symptom: Symptom) -> Fault | None:
    """The fault, if this way carries an earlier value where one from the scope was meant to go."""
    start, scope = roles.first_break(way), flow.call.scope
    if not (start and scope and scope.span and start.head.time < scope.span[0]):
        return None
    if not roles.is_snapshot(way) or flow.roles.is_target(way):
        return None
    lines, stale = Lines(flow.call), way[way.index(start) :]
    behind = upstream([end_of_first_cut(way) or start.head])
    sources = [source for source in sources if flow.node(source) in behind]
    if any(edge.head.on_host for edge in way) and (stop := _stop_of_fresh_pass(flow, sources)):
        place = lines.in_block(stop.head.place)
        return Fault("stop-gradient", symptom, place, sources, Cause.IDLE_PASS, stale)
    for end in filter(_ends_a_forward_pass, flow_ends(flow.call, sources).values()):
        if is_never_read(place := lines.in_block(end.called_at or end.place)):
            return Fault("unused-variable", symptom, place, sources, Cause.IDLE_PASS, stale)
    return None


def _ends_a_forward_pass(end: Node) -> bool:
    """A model ran for it, and not just some arithmetic."""
    return any(n.recorded and (n.layer or n.op in (Op.MATMUL, Op.RESULT)) for n in upstream([end]))


def _stop_of_fresh_pass(flow: Flow, sources: list[Source]) -> Edge | None:
    """A stop that is the only cut on a way which makes no target."""
    ways = Ways(flow.roles, flow.nodes(sources), lambda e: e.carries_gradient or _is_recorded_stop(e))
    way = ways.to(flow.target) if flow.target in ways else []
    return None if flow.roles.is_target(way) else roles.first_break(way)


def _is_recorded_stop(edge: Edge) -> bool:
    return edge.cut == "stop-gradient" and bool(edge.head.recorded) and edge.certain
