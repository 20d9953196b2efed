"""Whether a call without a fault was followed all the way: for every source, and every term of the loss."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import and_, or_

from tapewright.analysis.flow import Flow
from tapewright.analysis.normal_form import cancels_a_value
from tapewright.analysis.roles import Way
from tapewright.analysis.terms import Terms
from tapewright.analysis.ways import Ways
from tapewright.graph import Edge, Node, Op, Source, Unknown, carries_gradient, downstream, upstream


def first_doubt(flow: Flow, terms: Terms) -> Unknown | None:
    return next(_Doubts(flow, terms).all(), None)


class _Doubts:
    def __init__(self, flow: Flow, terms: Terms) -> None:
        self._flow, self._terms = flow, terms
        self._followed = upstream([flow.target], _is_followed)
        self._surely_live = downstream(flow.nodes(flow.connected), _is_followed)

    def all(self) -> Iterator[Unknown]:
        flow, call = self._flow, self._flow.call
        if call.no_sources:
            yield call.no_sources
        if call.scope and call.scope.unknown:
            yield call.scope.unknown
        if call.update and call.update.unknown:
            yield call.update.unknown
        for source in call.sources:
            if source.unknown and not source.watched_by:
                yield source.unknown
            elif self._is_left_out(source):
                continue
            elif flow.node(source) not in self._followed:
                yield self._between([flow.node(source)], flow.target)
            elif source.missing:
                yield Unknown(call.place, "gave None, for a reason that the record does not show")
        yield from self._about_terms()
        yield from self._about_branches()
        if not call.observed:
            sums = (n for n in self._followed if n.op in (Op.ADD, Op.SUBTRACT) and n in self._surely_live)
            cancelled = (node for node in sums if cancels_a_value(node, self._surely_live))
            yield from (Unknown(node.place, "subtracts a value from itself") for node in cancelled)

    def _is_left_out(self, source: Source) -> bool:
        """It surely has no gradient, beside others that have, and the program is written for that."""
        flow, call = self._flow, self._flow.call
        is_expected = call.expects_none or call.gives_zeros
        return is_expected and bool(flow.connected) and source not in flow.connected and not flow.unseen

    def _about_terms(self) -> Iterator[Unknown]:
        flow = self._flow
        for term in self._terms.doubtful:
            yield _first_obstacle(term.way) or Unknown(term.joins.place, "may add a term that is cut")
        for part in self._terms.all:
            if part.is_cut and part.value in flow.computed:
                continue
            if part.value in flow.live and part.value not in self._surely_live:
                yield self._between(flow.nodes(flow.call.sources), part.value)
            elif part.value not in flow.live and part.value not in flow.computed and part.is_sure:
                # A term that seems to owe nothing to the sources may come from code that is not in view.
                behind = upstream([part.value], lambda edge: not edge.head.unknown)
                yield from (n.unknown for n in behind if n.unknown and n.unknown.may_hold_sources)

    def _about_branches(self) -> Iterator[Unknown]:
        """`reaches` needs every side of a branch that could not be decided."""
        flow = self._flow
        on_the_way = [node for node in self._followed if node in self._surely_live]
        choices = [node for node in on_the_way if node.op is Op.CHOICE and len(node.inputs) > 1]
        for side in (edge.tail for choice in choices for edge in choice.inputs):
            if side not in self._surely_live and (side in flow.computed or side in flow.live):
                yield self._between(flow.nodes(flow.call.sources), side)
        if not choices:
            return
        needed = [s for s in flow.connected if s.certain and not flow.call.expects_none]
        reached = {flow.node(source): 1 << bit for bit, source in enumerate(needed)}  # on every side
        everything = reduce(or_, reached.values(), 0)
        uneven: list[tuple[Node, int]] = []
        for node in sorted(on_the_way, key=lambda node: node.time):
            sides = [reached.get(edge.tail, 0) * edge.is_followed for edge in node.inputs] or [0]
            own = reduce(and_ if node.op is Op.CHOICE else or_, sides)
            reached[node] = reached.get(node, 0) | own
            uneven.append((node, reduce(or_, sides) & ~own))
        lost = everything & ~reached[flow.target]
        reason = "is a branch that could not be decided, and one side leaves out some of the variables"
        yield from (Unknown(node.place, reason) for node, dropped in uneven if dropped & lost)

    def _between(self, sources: list[Node], end: Node) -> Unknown:
        """What keeps the way from being followed."""
        flow = self._flow
        for follows in (carries_gradient, lambda _: True):
            ways = Ways(None, sources, follows)
            if end in ways and (obstacle := _first_obstacle(ways.to(end))):
                return obstacle
            if unseen := [node.unknown for node in upstream([end], carries_gradient) if node in flow.unseen]:
                assert unseen[0]
                return unseen[0]
        hidden = (n.unknown for n in upstream([end]) if n.unknown and n.unknown.may_hold_sources)
        place = flow.call.target_argument or flow.call.place
        return next(hidden, Unknown(place, "was not seen to depend on every variable"))


def _is_followed(edge: Edge) -> bool:
    return edge.is_followed


def _first_obstacle(way: Way) -> Unknown | None:
    for edge in way:
        head = edge.head
        if edge.cut:
            return Unknown(head.place, f"may cut the gradient ({edge.cut})")
        if head.unknown:
            return head.unknown
        if not edge.is_followed:
            is_unrecorded = head.is_operation and not head.recorded
            return Unknown(
                head.place, "may not be recorded" if is_unrecorded else "may not use the variables"
            )
    return None
