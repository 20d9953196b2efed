"""From the symptom at a gradient call, search backwards for its causes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from tapewright.analysis import draws, idle_passes, roles, sources, symptoms, zeros
from tapewright.analysis.cuts import Cuts, end_of_first_cut
from tapewright.analysis.faults import Cause, Fault
from tapewright.analysis.flow import Flow
from tapewright.analysis.lines import Lines
from tapewright.analysis.normal_form import PRODUCTS
from tapewright.analysis.roles import Way
from tapewright.analysis.terms import Terms
from tapewright.analysis.ways import Ways
from tapewright.findings import Symptom
from tapewright.graph import GradientCall, Op, Source, upstream

_MAX_ROUNDS = 16
_COMPARISONS = {Op.SUBTRACT, Op.ERROR}
_ELEMENTWISE = PRODUCTS | _COMPARISONS | {Op.ADD}
_MAKES_CONSTANTS = {"stop-gradient", "host-escape", "predict", None}
_HOLDS_STILL = {"stop-gradient", "outside-tape", "unused-variable", "unwatched"}
"""The ways in which programs keep a part of a model as it is, and leave it in the optimizer."""


def find_faults(flow: Flow, terms: Terms) -> Iterator[Fault]:
    """Root causes first."""
    call = flow.call
    if not call.sources:
        return
    if wrong := sources.misapplied(flow):
        yield wrong
        assert call.update
        updated = list(call.update.taken_for)
        if set(flow.nodes(updated)).isdisjoint(flow.nodes(call.sources)):
            # From here on the question is whether the variables being updated would get a gradient.
            flow = Flow(replace(call, sources=updated, update=None, gives_zeros=True, expects_none=False))
            yield from (replace(fault, symptom=wrong.symptom) for fault in _faults(flow, Terms(flow)))
            return
    yield from _faults(flow, terms)


def _faults(flow: Flow, terms: Terms) -> Iterator[Fault]:
    call = flow.call
    if call.observed and call.observed.raised:
        yield from zeros.undefined_gradients(flow)
    missing = symptoms.missing(flow)
    everything = len(missing) == len(call.sources)
    symptom: Symptom = "zero" if call.gives_zeros else "none" if everything else "some-none"
    zero = symptoms.zero_by_construction(flow) if not everything else []
    for lost, shown in ((missing, symptom), (zero, "zero")):
        if lost:
            yield from _unless_resting(call, _Search(flow, lost, shown).faults())
    if call.observed and call.observed.vanishes and not zero and not everything:
        yield from zeros.vanishing(flow)
    # A gradient that was seen, and that the graph cannot account for, makes it unsafe to call anything dead.
    unexplained = [s for s in call.sources if not s.missing and s not in zero and not flow.is_reached(s)]
    if not call.observed or call.gives_zeros or not any(map(flow.is_used, unexplained)):
        cuts = Cuts(flow, symptom if everything else "silent", call.sources)
        for term in terms.dead:
            is_stopped = roles.is_stopped(term.way) and bool(terms.live)
            yield from (replace(each, may_be_meant=is_stopped) for each in cuts.along(term.way, term.joins))
        if not missing and not terms.dead:
            yield from draws.unlearnt_draws(flow)


def _unless_resting(call: GradientCall, faults: Iterator[Fault]) -> Iterator[Fault]:
    """A part of what an optimizer holds may wait for a later phase, so only the program's end can tell."""
    for fault in faults:
        may_rest = fault.rule in _HOLDS_STILL or roles.is_experience(fault.way)
        if not (call.implies_sources and fault.symptom == "some-none" and may_rest):
            yield fault
        elif call.observed is None or call.observed.is_final:
            yield replace(fault, may_be_meant=True)


class _Search:
    """Finds every cut in series for each of the sources that get no gradient, or why there is no way."""

    def __init__(self, flow: Flow, lost: list[Source], symptom: Symptom) -> None:
        call = flow.call
        self._flow, self._symptom = flow, symptom
        self._is_partial = len(lost) < len(call.sources)
        self._is_expected = self._is_partial and call.expects_none and symptom != "zero"
        # Where None is expected, the list may well hold moving statistics and the like.
        self._lost = [s for s in lost if s.trainable or not s.is_variable or not self._is_expected]
        self._statistics = [s for s in self._lost if self._is_partial and sources.is_statistic(flow, s)]
        self._lost = [source for source in self._lost if source not in self._statistics]

    def faults(self) -> Iterator[Fault]:
        flow, lost = self._flow, self._lost
        if self._statistics and not flow.call.survives_none:
            place = Lines(flow.call).list_read()
            yield Fault("wrong-sources", self._symptom, place, self._statistics, Cause.STATISTICS)
        unwatched = [source for source in lost if flow.is_unwatched(source)]
        yield from sources.unwatched(flow, unwatched, self._symptom)
        cuts, remaining, explained = Cuts(flow, self._symptom, lost), lost, set(unwatched)
        targets: list[Way] = []
        for _ in range(_MAX_ROUNDS):
            ways = Ways(flow.roles, flow.nodes(remaining))
            if flow.target not in ways:
                break
            way = ways.to(flow.target)
            covered = upstream(
                [end_of_first_cut(way) or flow.target], lambda e: not e.cut and not e.tail.on_host
            )
            served = [s for s in remaining if flow.node(s) in covered or flow.node(s) is _start(way)]
            remaining = [source for source in remaining if source not in served]
            if self._is_incidental(way, served):
                targets += [way] * flow.roles.is_target(way)
                continue
            explained.update(served)
            if not self._is_by_design(way):
                idle = idle_passes.in_place_of(flow, way, lost, self._symptom)
                yield from [idle] if idle else cuts.along(way)
        else:
            explained.update(source for source in remaining if flow.is_used(source))
        if stranded := [source for source in lost if source not in explained]:
            if not flow.call.implies_sources or not (self._is_partial or explained):
                yield from self._without_way(stranded, targets)
            elif not explained:  # beside a cut, one that is merely unused may serve another loss
                unused = [source for source in stranded if not flow.is_used(source)]
                if unused and symptoms.is_proof_of_no_way(flow, unused):
                    yield from sources.without_way(flow, unused, self._symptom)

    def _without_way(self, stranded: list[Source], targets: list[Way]) -> Iterator[Fault]:
        flow, call = self._flow, self._flow.call
        if targets and len(stranded) == len(call.sources):
            yield from self._cuts_of_prediction(targets[0])
            yield Fault(
                "wrong-sources", self._symptom, Lines(call).choice_of_sources, stranded, Cause.OTHER_VARIABLES
            )
        elif self._is_expected or (self._symptom == "zero" and not call.gives_zeros):
            return
        elif symptoms.is_proof_of_no_way(flow, stranded):
            yield from sources.without_way(flow, stranded, self._symptom)

    def _cuts_of_prediction(self, target: Way) -> Iterator[Fault]:
        """The sources only make the target. If the prediction is cut as well, that is a fault too."""
        flow = self._flow
        if prediction := flow.roles.prediction_opposite(target):
            weights = [node for node in upstream([prediction]) if node.is_weight]
            originals = [w for w in weights if sum(node.is_weight for node in upstream([w])) == 1]
            ways = Ways(flow.roles, originals)
            if flow.target in ways:
                for fault in Cuts(flow, self._symptom, []).along(ways.to(flow.target)):
                    yield replace(fault, sources=self._lost)

    def _is_incidental(self, way: Way, served: list[Source]) -> bool:
        """Whether the way only supplies data or a target, to a loss that was built from other weights."""
        flow = self._flow
        if roles.first_break(way) is None:
            return False
        is_stored = roles.is_snapshot(way) and any(e.head.op in (Op.COLLECT, Op.UNKNOWN) for e in way)
        if roles.is_snapshot(way) and roles.is_choice(way) and all(source.unknown for source in served):
            return True  # a model that is not in view may take part by other ways too
        if self._is_partial:
            is_data = roles.is_experience(way) and not self._is_derived_once(way)
            return is_data and not flow.call.implies_sources  # those are missing only if nothing trains them
        if prediction := flow.roles.prediction_opposite(way):
            return prediction not in flow.computed
        if not flow.other_weights or self._is_derived_once(way):
            return False
        enters_a_model = any(edge.head.recorded and edge.head.op is Op.MATMUL for edge in way)
        if is_stored and (roles.is_experience(way) or enters_a_model):
            return True  # an action from a replay buffer
        return roles.is_experience(way) and sources.has_twin(flow, self._lost)

    def _is_by_design(self, way: Way) -> bool:
        """Part of a list may get no gradient on purpose: a target network, or layers frozen elsewhere."""
        flow, call, start = self._flow, self._flow.call, roles.first_break(way)
        if not self._is_partial or start is None:
            return False
        if roles.is_guessed(way) and not call.observed:
            return call.expects_none or not self._is_derived_once(way)
        if not call.sees_whole_program and (roles.is_stopped(way) or flow.roles.is_target(way)):
            return True
        if call.implies_sources and start.cut in _MAKES_CONSTANTS and self._is_compared_twin(way):
            return True
        meetings = _COMPARISONS if call.implies_sources else _ELEMENTWISE
        is_constant = start.cut in _MAKES_CONSTANTS and roles.meets(way, flow.live, meetings)
        return self._is_expected and (is_constant or flow.roles.is_target(way))

    def _is_compared_twin(self, way: Way) -> bool:
        """A copy of a trained network, whose output meets a live one and feeds no further layer."""
        flow = self._flow
        meeting = next((edge.head for edge in way if edge.head in flow.live), None)
        if (
            meeting is None
            or meeting.op in (Op.ADD, Op.STACK)
            or any(e.tail.is_weight for e in meeting.inputs)
        ):
            return False
        # Reading the source shows no shapes, and then the way alone decides.
        lost, trained = (Counter(n.shape for n in flow.nodes(each)) for each in (self._lost, flow.connected))
        return meeting.op is not Op.MULTIPLY and not lost - trained

    @staticmethod
    def _is_derived_once(way: Way) -> bool:
        """A tensor made from a variable before the scope and kept in an object, as a distribution's scale."""
        source, start = way[0].tail, roles.first_break(way)
        is_own = source.op is Op.VARIABLE and not source.layer and not source.unknown
        is_tensor = start is not None and start.is_unrecorded and not any(edge.cut for edge in way)
        return is_own and is_tensor and not roles.is_choice(way)


def _start(way: Way) -> object:
    return way[0].tail if way else None
