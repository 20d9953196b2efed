"""Faults in which nothing was cut: the sources were not watched, not involved, or not the ones updated."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator

from tapewright.analysis.faults import Cause, Fault
from tapewright.analysis.flow import Flow
from tapewright.analysis.lines import Lines, as_passed
from tapewright.analysis.roles import is_computed_from
from tapewright.findings import Symptom
from tapewright.graph import Edge, GradientCall, Node, Op, Source, downstream
from tapewright.source.places import NOWHERE, Place

_REBINDING_STEPS = 4

Blame = tuple[str, Cause, Place]


def unwatched(flow: Flow, sources: list[Source], symptom: Symptom) -> Iterator[Fault]:
    lines = Lines(flow.call)
    return _grouped({source: _why_unwatched(flow, lines, source) for source in sources}, symptom)


def is_statistic(flow: Flow, source: Source) -> bool:
    """A library layer's own state, such as a moving mean, which no gradient trains."""
    return source.is_variable and not source.trainable and flow.node(source).layer is not None


def _why_unwatched(flow: Flow, lines: Lines, source: Source) -> Blame:
    node, scope = flow.node(source), flow.call.scope
    if not node.smooth:
        return "integer-cast", Cause.WHOLE_NUMBERS, lines.made(node)
    if node.on_host:
        return "wrong-sources", Cause.NOT_A_TENSOR, flow.call.place
    if source.is_variable and not source.trainable and scope and scope.watches_variables:
        return "unwatched", Cause.NOT_TRAINABLE, node.cut_at or lines.made(node)
    if source.is_derived or (not source.is_variable and _stands_for_a_variable(as_passed(node))):
        return "unwatched", Cause.REBOUND, lines.made(node)
    return "unwatched", Cause.NOT_WATCHED, lines.block or lines.made(node)


def _stands_for_a_variable(tensor: Node) -> bool:
    """Whether it is a variable after some arithmetic: `w = w - rate * g` or `0.1 * Variable(...)`."""
    level = [tensor]
    for _ in range(_REBINDING_STEPS):
        level = [e.tail for node in level if not node.layer for e in node.inputs if not e.cut]
        level = [node for node in level if node.shape == tensor.shape or len(level) == 1 or not tensor.shape]
        if any(node.op is Op.VARIABLE for node in level):
            return True
    return False


def without_way(flow: Flow, sources: list[Source], symptom: Symptom) -> Iterator[Fault]:
    """Why no way at all leads from these sources to the target."""
    call, lines = flow.call, Lines(flow.call)
    if all(is_computed_from(node, _unwrapped(flow.target)) for node in flow.nodes(sources)):
        yield Fault("wrong-sources", symptom, call.place, sources, Cause.SWAPPED_ARGUMENTS)
        return
    ends = flow_ends(call, sources)
    if flow.other_weights and len(sources) == len(call.sources) and all(s.is_variable for s in sources):
        last = max(ends.values(), key=lambda node: node.time, default=None)
        is_idle_model = last is None and all(n.layer or n.place is NOWHERE for n in flow.nodes(sources))
        ends_in_another_loss = last is not None and last.shape == ()
        if has_twin(flow, sources) or is_idle_model or ends_in_another_loss:
            yield Fault("wrong-sources", symptom, lines.choice_of_sources, sources, Cause.OTHER_VARIABLES)
            return
    yield from _grouped({s: _why_no_way(flow, lines, s, ends.get(s)) for s in sources}, symptom)


def _why_no_way(flow: Flow, lines: Lines, source: Source, end: Node | None) -> Blame:
    node = flow.node(source)
    if node.on_host:
        return "wrong-sources", Cause.NOT_A_TENSOR, flow.call.place
    if end is None and source.is_variable:
        used = flow.nodes(flow.connected) if flow.call.implies_sources else []
        return "unused-variable", Cause.NEVER_USED, lines.made_apart(node, used)
    if end is None:
        return "wrong-sources", Cause.OTHER_TENSOR, lines.to_move(node) if node.inputs else lines.made(node)
    place = lines.flow_end(end)
    if end.op is Op.SCATTER and isinstance(place.parent, ast.Expr):
        return "discarded-result", Cause.FLOW_ENDS, place
    branch = place.parent
    if not end.smooth and isinstance(branch, ast.If | ast.IfExp | ast.While) and branch.test is place.node:
        return "no-gradient-op", Cause.ONLY_BRANCHES, place
    return "unused-variable" if source.is_variable else "wrong-sources", Cause.FLOW_ENDS, place


def flow_ends(call: GradientCall, sources: list[Source]) -> dict[Source, Node]:
    """For each source that the scope saw being used, the last thing computed from it."""
    if call.scope is None:
        return {}
    graph, ends = call.scope.recorded(), {}
    for source in sources:
        start = graph.sources[source]
        results = [n for n in downstream([start], _stays_in_scope) if n is not start and n.recorded]
        if results := [node for node in results if node.is_operation and node.op is not Op.GRADIENT]:
            ends[source] = max(results, key=lambda node: node.time)
    return ends


def _stays_in_scope(edge: Edge) -> bool:
    return edge.certain and not edge.is_unrecorded and not edge.head.on_host


def has_twin(flow: Flow, sources: list[Source]) -> bool:
    """Whether the other weights include some of just these shapes, as a target network does."""
    return not Counter(n.shape for n in flow.nodes(sources)) - Counter(n.shape for n in flow.other_weights)


def misapplied(flow: Flow) -> Fault | None:
    """Gradients may go to a copy that took no part in the forward pass, as in A3C, but to no other model."""
    update = flow.call.update
    if update is None:
        return None
    wrong = [
        variable
        for variable, origins in update.taken_for.items()
        if origins and flow.node(variable) not in flow.nodes(origins) and _took_part(flow, variable)
    ]
    origins = [origin for variable in wrong for origin in update.taken_for[variable]]
    # The chain rule by hand takes a gradient for a tensor and turns it into gradients for variables.
    if not wrong or not all(origin.is_variable for origin in origins):
        return None
    if flow.unseen or any(origin.unknown and not flow.is_used(origin) for origin in origins):
        return None  # the two lists may be one
    symptom: Symptom = "none" if update.is_empty else "silent"
    return Fault("wrong-sources", symptom, flow.call.place, wrong, Cause.MISAPPLIED)


def _took_part(flow: Flow, variable: Source) -> bool:
    """An operation of this forward pass used it, and not just to copy it."""
    read = downstream([flow.node(variable)], lambda e: e.carries_gradient and e.head.op is Op.MOVE)
    uses = [edge for node in read for edge in node.uses if edge.head not in read and edge.certain]
    return any(e.head.recorded and e.head.is_operation and e.head in flow.ancestors for e in uses)


def _unwrapped(target: Node) -> Node:
    return target.inputs[0].tail if target.op is Op.IDENTITY and len(target.inputs) == 1 else target


def _grouped(blames: dict[Source, Blame], symptom: Symptom) -> Iterator[Fault]:
    groups: dict[Blame, list[Source]] = defaultdict(list)
    for source, blame in blames.items():
        groups[blame].append(source)
    return (Fault(rule, symptom, place, sources, cause) for (rule, cause, place), sources in groups.items())
