"""Judge the summands of a loss: which were computed from the sources, train none of them, and ought to."""

from __future__ import annotations

from collections.abc import Container
from functools import cached_property
from typing import NamedTuple

from tapewright.analysis import roles
from tapewright.analysis.flow import Flow
from tapewright.analysis.normal_form import PRODUCTS, SUMS, Summand, is_same_computation, summands
from tapewright.analysis.roles import Way
from tapewright.analysis.ways import Ways
from tapewright.graph import Edge, Node, Op, carries_gradient, downstream, upstream

_TWIN_RATIO = 2.0  # the logarithm of a variance is twice that of a deviation


class CutTerm(NamedTuple):
    summand: Summand
    way: Way
    """From a source to the loss."""
    joins: Node
    """Where it meets the rest of the loss."""


class Terms:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.all = summands(flow.target, flow.computed | flow.live, flow.live)
        self.live = [part for part in self.all if part.value in flow.live and not part.is_cut]
        self.dead: list[CutTerm] = []
        self.doubtful: list[CutTerm] = []
        """Those that are dead if the graph's guesses hold."""
        cut = [term for part in self.all if (term := self._cut_term(part))]
        # `hard + soft - constant(soft)`: the cut terms give the value, and `soft` the gradient, on purpose.
        if not any(self._cancels(term) for term in cut):
            for term in cut:
                if not self._is_ordinary(term):
                    (self.dead if self._is_certain(term) else self.doubtful).append(term)

    @cached_property
    def _ways(self) -> Ways:
        flow = self._flow
        return Ways(flow.roles, flow.nodes(flow.call.sources), lambda edge: not _is_kept_state(edge))

    @cached_property
    def _starved_ways(self) -> Ways:
        """From the sources that no term trains."""
        flow = self._flow
        starved = [node for node in flow.nodes(flow.call.sources) if node not in flow.live]
        return Ways(flow.roles, starved, lambda edge: not _is_kept_state(edge))

    @cached_property
    def _behind_live(self) -> Container[Node]:
        return upstream((part.value for part in self.live), carries_gradient)

    def _cut_term(self, part: Summand) -> CutTerm | None:
        flow = self._flow
        is_live = part.value in flow.live
        if (is_live and not part.is_cut) or part.value not in flow.computed:
            return None
        joins = self._joins(part)
        if joins is None or not (is_live or part.value in self._ways):
            return None
        way = part.way if is_live else self._way_to(part.value) + part.way
        return CutTerm(part, way, joins) if roles.first_break(way) else None

    def _way_to(self, value: Node) -> Way:
        """Of several cuts, blame the one that starves its sources, unless they only supply a constant."""
        if value in self._starved_ways:
            way, known = self._starved_ways.to(value), self._flow.roles
            is_data = roles.is_choice(way) or roles.is_experience(way) or roles.is_guessed(way)
            if not (is_data or known.is_target(way) or known.is_weighting(way)):
                return way
        return self._ways.to(value)

    def _joins(self, part: Summand) -> Node | None:
        """The last node on the way down from the loss at which there is more than this term."""
        flow, joins = self._flow, None
        for edge in reversed(part.way):
            head = edge.head
            if head.on_host or edge.cut or edge.is_unrecorded:
                break
            if head.op in SUMS or (head.op in (Op.IDENTITY, Op.CHOICE) and len(head.inputs) > 1):
                has_company = not self.live and sum(each.tail in flow.computed for each in head.inputs) > 1
                joins = head if head in flow.live or has_company else joins
        return joins

    def _opposites(self, part: Summand) -> list[Node]:
        """The live values that are added just as much as this one is taken away, or the reverse."""
        weight = part.weight
        return [p.value for p in self.live if p.weight.opposes(weight) and weight.is_near(p.weight)]

    def _cancels(self, term: CutTerm) -> bool:
        part = term.summand
        if term.joins.op is Op.CHOICE or not (part.value in self._flow.live and part.is_cut):
            return False
        return any(is_same_computation(part.value, other) for other in self._opposites(part))

    def _is_certain(self, term: CutTerm) -> bool:
        may_cancel = any(other.unknown and not other.is_operation for other in self._opposites(term.summand))
        is_on_one_side = term.joins.op is Op.CHOICE
        return term.summand.is_sure and not (may_cancel or is_on_one_side or roles.is_guessed(term.way))

    def _is_ordinary(self, term: CutTerm) -> bool:
        way = term.way
        is_meant = roles.is_stopped(way) and self._flow.call.stop_shows_intent
        if is_meant or roles.is_experience(way) or self._flow.roles.prediction_opposite(way):
            return True
        if self._flow.roles.is_weighting(way):
            return True  # an advantage: the cut to mend is on the other side, among another call's sources
        if any(edge.head.op is Op.CONDITION for edge in way):
            return True  # a coefficient that a test chose
        if term.joins in self._behind_live:
            return True  # an error that also goes through a nonlinear function, as in log-cosh
        return self._serves_others(term) or self._is_old_twin(term) or self._is_shift(term)

    def _serves_others(self, term: CutTerm) -> bool:
        """One loss for two models: this term trains the other, and the sources only supplied its data."""
        flow, way = self._flow, term.way
        if roles.meets(way, flow.live_for_others, PRODUCTS):
            return True
        if term.summand.is_cut or term.summand.value not in flow.live_for_others:
            return False
        also_trained = downstream(flow.nodes(flow.call.also_trained), carries_gradient)
        return roles.is_snapshot(way) or roles.is_choice(way) or term.summand.value in also_trained

    def _is_old_twin(self, term: CutTerm) -> bool:
        """A snapshot that belongs with a live term: an old log-probability in a divergence, or a baseline."""
        part, way = term.summand, term.way
        start = roles.first_break(way)
        assert start
        if not roles.is_snapshot(way):
            return _is_plain_copy_of_variable(way) and bool(self._opposites(part))
        # With nothing live, any other term from the sources may be so once it is mended.
        others = self.live or [p for p in self.all if p.value in self._flow.computed and p is not part]
        older = [edge.head for edge in way[way.index(start) :] if not edge.head.recorded]
        # What the program keeps of it, and what that is used for.
        feeds = downstream([older[-1], *(node for node in older if node.on_host)])
        before = [way[0].tail, *(edge.head for edge in way[: way.index(start)])]
        earlier = {node.place for node in older} | {node.place for node in before if node.is_operation}
        for other in others:
            is_opposite = other.weight.opposes(part.weight)
            if part.weight.is_near(other.weight, _TWIN_RATIO) and (is_opposite or other.value in feeds):
                return True
            making = [other.value, *(edge.head for edge in other.way)]
            if is_opposite and any(node.place in earlier and node.is_operation for node in making):
                return True  # an average of this very term over earlier steps
        return False

    def _is_shift(self, term: CutTerm) -> bool:
        """A value that is taken off inside a logarithm and added back outside, as in a stable log-sum-exp."""
        start = roles.first_break(term.way)
        assert start
        logs = [
            p.value for p in self.live if p.value.op is Op.LOG and not p.weight.opposes(term.summand.weight)
        ]
        copies = downstream([start.head], lambda edge: edge.head not in self._flow.live)
        inside = upstream(logs, carries_gradient)
        return any(
            edge.head in inside and edge.head.op in (Op.ADD, Op.SUBTRACT)
            for node in copies
            for edge in node.uses
        )


def _is_kept_state(edge: Edge) -> bool:
    """State kept from step to step, such as a moving average, is data and not part of this loss."""
    return edge.head.op is Op.ASSIGN and not edge.head.on_host and edge.head.recorded is False


def _is_plain_copy_of_variable(way: Way) -> bool:
    """A variable holds what it held before this pass, whenever it is read."""
    moves = (Op.MOVE, Op.IDENTITY, Op.CHOICE, Op.CAST)
    start = roles.first_break(way)
    before = way[: way.index(start) + 1] if start else way
    return way[0].tail.op is Op.VARIABLE and all(edge.head.op in moves for edge in before)
