"""The cuts that lie in series on one way."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from tapewright.analysis.faults import Cause, Fault
from tapewright.analysis.flow import Flow
from tapewright.analysis.lines import Lines
from tapewright.analysis.roles import Way, first_break
from tapewright.findings import Symptom
from tapewright.graph import Edge, Node, Op, Source, downstream, upstream
from tapewright.source.places import Place

_SOFTMAXES = (Op.SOFTMAX, Op.LOG_SOFTMAX, Op.CROSS_ENTROPY)


class Cuts:
    def __init__(self, flow: Flow, symptom: Symptom, sources: list[Source]) -> None:
        self._flow, self._symptom, self._sources = flow, symptom, sources

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self._flow.call)

    def along(self, way: Way, joins: Node | None = None) -> Iterator[Fault]:
        for index, rule in _breaks(way):
            edge, rest = way[index], way[index + 1 :]
            last = edge
            if rule == "outside-tape":
                last = [edge, *_unrecorded_run(rest)][-1]
                edge = self._first_unrecorded(last, way)
            fault = self.at(rule, [edge, *rest], last)
            fault.joins = joins
            if not self._is_told_by_next_cut(fault):
                yield fault
                yield from self._uncovered_by(fault)

    def at(self, rule: str, way: Way, last: Edge | None = None, cause: Cause = Cause.CUT) -> Fault:
        edge, symptom = way[0], self._symptom
        if rule == "zero-gradient-op":
            if (edge.tail.shape or ())[-1:] == (1,) and (
                edge.head.op in _SOFTMAXES or _normalises(edge, cause)
            ):
                cause = Cause.LONE_UNIT
            elif cause is Cause.CUT and edge.head.is_flat_here:
                cause = Cause.FLAT
            if not self._flow.call.observed and symptom != "silent":
                symptom = "zero"
        return Fault(rule, symptom, self._lines.of_cut(rule, edge), self._behind(last or edge), cause, way)

    def _is_told_by_next_cut(self, fault: Fault) -> bool:
        """Two cuts may be one piece of work, and so one finding."""
        following = next((edge for edge in fault.way[1:] if edge.cut or edge.head.recorded), None)
        if fault.rule == "outside-tape":
            if following is None or not following.cut or following.head.recorded:
                return False
            other = following.head.place
            return not self._lines.is_beside_block(other) or other.statement == fault.place.statement
        following = next((edge for edge in fault.way[1:] if edge.cut), None)
        if following and following.cut == "host-function" and following.head.place in fault.place.stack[:-1]:
            return True  # whatever the body of such a function does, its results have no gradient
        # One model's weights, read out and written into another.
        reads_weights = fault.rule == "host-escape" and _is_weight(fault.way[0].tail)
        return bool(
            reads_weights and following and following.head.op is Op.ASSIGN and not following.head.on_host
        )

    def _uncovered_by(self, fault: Fault) -> Iterator[Fault]:
        """Once a model is called in place of its `predict`, NumPy on its output is a cut of its own."""
        if fault.rule != "predict" or not fault.way[0].head.recorded:
            return
        for index, edge in enumerate(fault.way[1:], 1):
            place = edge.head.place
            if not edge.head.on_host:
                return
            if is_numpy_call(place):
                if place.statement.node is not fault.place.statement.node:
                    way = fault.way[index:]
                    yield Fault("host-escape", fault.symptom, place, fault.sources, Cause.NEXT_CUT, way)
                return

    def _first_unrecorded(self, last: Edge, way: Way) -> Edge:
        """The cheapest way may start at a model's last layer; the forward pass began earlier than that."""
        on_way = set(way)

        def is_same_work(edge: Edge) -> bool:  # an earlier step's gradient is not part of this forward pass
            is_earlier_step = edge.tail.op is Op.GRADIENT and edge not in on_way
            return _stays_unrecorded(edge) and not edge.head.recorded and not is_earlier_step

        run = upstream([last.head], is_same_work)
        from_sources = downstream(self._flow.nodes(self._sources), lambda e: not e.cut or e.head.recorded)
        edges = [e for node in run for e in node.inputs if e.is_unrecorded and is_same_work(e)]
        edges = [edge for edge in edges if edge.tail in from_sources]
        # What follows the scope's own work comes first.
        edges = [edge for edge in edges if edge.tail.recorded and edge.tail.op is not Op.VARIABLE] or edges
        return min(edges, key=lambda edge: edge.head.time, default=last)

    def _behind(self, edge: Edge) -> list[Source]:
        """Counts every time that the line ran, as in a loop over a model's weights."""
        cut = edge.head
        alike = (
            n for n in self._flow.ancestors if (n.op, n.place, n.layer) == (cut.op, cut.place, cut.layer)
        )
        behind = upstream(alike)
        return [source for source in self._sources if self._flow.node(source) in behind]


def end_of_first_cut(way: Way) -> Node | None:
    """The sources that lead to this node unharmed lose their gradient at the same cut."""
    start = first_break(way)
    if start is None or start.cut or not start.is_unrecorded:
        return start.tail if start else None
    return [start, *_unrecorded_run(way[way.index(start) + 1 :])][-1].head


def is_numpy_call(place: Place) -> bool:
    return isinstance(place.node, ast.Call) and place.code.startswith(("np.", "numpy."))


def _breaks(way: Way) -> Iterator[tuple[int, str]]:
    """Each cut, and the start of each stretch that was not recorded."""
    seen: set[tuple[str, Place]] = set()
    outside, discrete = False, any(not edge.tail.smooth for edge in way[:1])
    for index, edge in enumerate(way):
        rule = edge.cut
        if rule is None and edge.is_unrecorded and not outside and edge.tail.smooth:
            rule = "outside-tape"
        if edge.cut or edge.head.is_operation:
            outside = edge.head.recorded is False
        if edge.is_discrete and discrete and edge.head.layer:
            continue  # a layer turns back into whole numbers what was whole already
        discrete = discrete or edge.is_discrete
        if rule is not None and (rule, edge.head.place) not in seen:
            seen.add((rule, edge.head.place))
            yield index, rule


def _stays_unrecorded(edge: Edge) -> bool:
    is_inside = edge.cut is None and not edge.tail.on_host and not edge.head.on_host
    return is_inside and (edge.is_unrecorded or not edge.head.is_operation)


def _unrecorded_run(way: Way) -> Way:
    run = []
    for edge in way:
        if not _stays_unrecorded(edge):
            break
        if edge.is_unrecorded:
            run.append(edge)
    return run


def _normalises(edge: Edge, cause: Cause) -> bool:
    """A layer that takes a value's own mean off it."""
    return edge.head.layer is not None and (cause is Cause.CANCELS or edge.head.op is Op.SUBTRACT)


def _is_weight(node: Node) -> bool:
    return any(each.is_weight for each in upstream([node], lambda e: e.head.op in (Op.MOVE, Op.IDENTITY)))
