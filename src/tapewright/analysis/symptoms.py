"""Which sources get no gradient. This is the one step that differs: `run` observes it, `check` proves it."""

from __future__ import annotations

from tapewright.analysis.flow import Flow
from tapewright.graph import Node, Op, Source, downstream

_ROUNDING_NOISE = 1e-4
_GIVE_ZEROS = ("zero-gradient-op", "host-function")


def missing(flow: Flow) -> list[Source]:
    """The sources whose gradient is None, or zeros in its place."""
    call = flow.call
    if call.observed and not call.gives_zeros:
        return [s for s in call.sources if s.missing and not (call.observed.raised and flow.is_reached(s))]
    if flow.unseen or any(source.norm for source in call.sources):
        return []
    if not flow.connected:
        return call.sources
    # Beside sources that have a gradient, zeros for the rest are what the program asked for.
    return [s for s in call.sources if s.certain and s not in flow.connected and not call.gives_zeros]


def zero_by_construction(flow: Flow) -> list[Source]:
    """The sources that were seen to have a gradient, although every way from them is cut."""
    # Over a lone class, cross-entropy is always zero, yet a label other than 1 makes it report a slope.
    is_spurious = any(
        e.cut == "zero-gradient-op" and e.head.op is Op.CROSS_ENTROPY
        for n in flow.gets_gradient
        for e in n.inputs
    )
    found = [
        source
        for source in (flow.call.sources if flow.call.observed else ())
        if not source.missing and not flow.is_reached(source) and flow.is_used(source)
        if is_spurious or (source.norm or 0) < _ROUNDING_NOISE
    ]
    # A compiled loop or function fills in zeros where a tape would give None; elsewhere only some ops do.
    cuts = [edge for node in downstream(flow.nodes(found)) for edge in node.uses if edge.cut]
    return found if any(edge.cut in _GIVE_ZEROS or edge.head.called_at for edge in cuts) else []


def is_proof_of_no_way(flow: Flow, sources: list[Source]) -> bool:
    """Whether a graph that shows no way from these sources is complete enough for there to be none."""
    call = flow.call
    if call.observed or all(_is_made_after(node, flow.target) for node in flow.nodes(sources)):
        return True
    if call.scope is None or any(source.unknown for source in sources):
        return False
    unknowns = [(node, node.unknown) for node in flow.ancestors if node.unknown]
    if any(u.may_use_sources or (u.may_hold_sources and node.is_weight) for node, u in unknowns):
        return False
    strangers = [node for node, unknown in unknowns if unknown.may_hold_sources]
    if flow.connected:
        return call.sees_whole_program and not any(node in flow.gets_gradient for node in strangers)
    # With no weights at all behind it, the loss may be a base class's default, or be computed elsewhere.
    return bool(flow.other_weights) or (call.sees_whole_program and not strangers)


def _is_made_after(source: Node, target: Node) -> bool:
    """An operation's result that did not exist yet when the target was computed."""
    is_new = source.is_operation and not source.unknown
    return is_new and all(edge.tail.time < source.time for edge in target.inputs) and bool(target.inputs)
