"""Describe a recorded gradient, and the update that applied it, as a call for the analysis."""

from __future__ import annotations

from collections.abc import Iterable

from tapewright.graph import Array, Edge, GradientCall, Node, Observed, Scope, Source, Update
from tapewright.record.events import GradientEvent, Requested, UpdateEvent
from tapewright.record.joining import Trips
from tapewright.record.unfolding import Unfolding
from tapewright.record.values import ENTRY, Gradient, Value
from tapewright.record.witnesses import View
from tapewright.source.mentions import holds
from tapewright.source.places import NOWHERE, Place

_MAX_CLIPPING_VALUES = 2_000


def describe(
    event: GradientEvent,
    trips: Trips,
    update: UpdateEvent | None,
    also_trained: Iterable[Value],
    *,
    vanishes: bool,
) -> View:
    def source(asked: Requested) -> Source:
        made = Source(asked.name, asked.is_variable, asked.trainable, missing=asked.missing, norm=asked.norm)
        made.is_derived = asked.is_derived
        if recording and asked.node in recording.watched:
            made.watched_by = place_of(recording.watched[asked.node][1])
        values[made] = asked.node
        return made

    place_of, recording = trips.syntax.place, event.recording
    values: dict[Source, Value] = {}
    sources = list(map(source, event.sources))
    updated = list(map(source, update.variables)) if update else []
    others = [source(Requested(value, "", None, True, True)) for value in also_trained]
    unfolding = Unfolding(event, trips)
    place = _written(event, place_of(event.stack))
    observed = Observed(event.raised, vanishes, event.saw_backward_pass, event.is_final)
    call = GradientCall(
        place, unfolding.graph(values), sources, None, observed, *event.framework.arguments(place)
    )
    if event.readings:
        _lend_numbers(event, unfolding, observed)
    call.also_trained, call.gives_zeros = others, event.masked
    call.stop_shows_intent = event.framework.stop_shows_intent
    for each in sources:  # an array, which the call itself turned into a tensor
        call.graph.sources[each].on_host |= values[each].op == ENTRY and values[each].stack is event.stack
    if recording:
        call.scope = Scope(
            place_of(recording.tape.stack),
            recording.watches_variables,
            lambda: Unfolding(event, trips, is_shallow=True).graph(values, recording.nodes),
        )
        if recording.nodes and recording.nodes[-1].body is event.target.body:
            is_traced = event.target.body is not None  # then it is older than the arguments of its later runs
            call.scope.span = None if is_traced else ((recording.nodes[0].time,), (recording.nodes[-1].time,))
    if update:
        origins = _origins(event, update)
        taken_for = {
            v: [s for s in sources if values[s] in each] for v, each in zip(updated, origins, strict=True)
        }
        call.update = Update(place_of(update.stack), taken_for, not any(update.gradients))
        call.expects_none, call.survives_none = None not in update.gradients, True
    elif event.sources_at:
        call.implies_sources = call.expects_none = call.survives_none = True
        given = None if event.sources_at is event.stack else place_of(event.sources_at)
        call.sources_argument = (
            None if given in (None, NOWHERE) else given and (given.argument(0, "params") or given)
        )
    elif event.expects_none:
        call.expects_none = True
    elif any(asked.missing for asked in event.sources):
        call.expects_none = place is NOWHERE or trips.is_tested_for_none(place)
    frozen = (stack for stack, variables in event.frozen if any(map(unfolding.includes, variables)))
    call.frozen_at = next(map(place_of, frozen), None)
    return View(event, call, place_of, unfolding.nodes_of, unfolding.values, trips.may_feed)


def _lend_numbers(event: GradientEvent, unfolding: Unfolding, observed: Observed) -> None:
    """A function that is called twice has one record, and it is not known which call its numbers are of."""
    values = {node: value for node, value in unfolding.values.items() if len(unfolding.nodes_of(value)) == 1}

    def value(node: Node) -> Array | None:
        return event.readings.value(values[node]) if event.readings and node in values else None

    def arriving(node: Node) -> list[Array]:
        return event.readings.arriving(values[node]) if event.readings and node in values else []

    def passed(edge: Edge) -> Array | None:
        is_known = edge.head in values
        return event.readings.passed(values[edge.head], edge.slot) if event.readings and is_known else None

    observed.value, observed.arriving, observed.passed = value, arriving, passed
    for node in values:
        if (node.shape is None or None in node.shape) and (array := value(node)) is not None:
            node.shape = array.shape


def _written(event: GradientEvent, place: Place) -> Place:
    """Generated code may be traced back to its statement only."""
    calls = [call.node for call in event.framework.gradient_calls(place.document)]
    if place.node in calls:
        return place
    return next((place.at(call) for call in calls if holds(place.node, call)), place)


def is_plain_update(update: UpdateEvent, event: GradientEvent) -> bool:
    """Whether it gives the call's own sources their own gradients, as on nearly every step."""
    first = update.gradients[0] if update.gradients else None
    is_of_this_call = type(first) is Gradient and first.parents == (event.target,)
    return is_of_this_call and [s.node for s in event.sources] == [v.node for v in update.variables]


def event_behind(update: UpdateEvent, events: list[GradientEvent]) -> GradientEvent | None:
    """The one, among the latest, whose gradients an update applies."""
    taken_for = {value for gradient in update.gradients[:1] for value in _sources_behind(gradient)}
    taken_for |= {value for g in update.gradients if isinstance(g, Gradient) for value in g.sources}
    pattern = [gradient is None for gradient in update.gradients]
    updated = {variable.node for variable in update.variables}
    for event in reversed(events):
        if {source.node for source in event.sources} & (taken_for or updated):
            return event
    return next((e for e in reversed(events) if [source.missing for source in e.sources] == pattern), None)


def _origins(event: GradientEvent, update: UpdateEvent) -> list[set[Value]]:
    """For each gradient of the update: what it was taken for. A None tells that only by its position."""
    asked = [source.node for source in event.sources]
    in_step = len(asked) == len(update.variables)
    return [
        _sources_behind(gradient)
        if gradient
        else {asked[index]}
        if in_step and v.node not in asked
        else set()
        for index, (gradient, v) in enumerate(zip(update.gradients, update.variables, strict=True))
    ]


def _sources_behind(gradient: Value | None) -> set[Value]:
    """Looks through clipping and scaling."""
    pending: list[Value] = [gradient] if gradient else []
    seen = set(pending)
    found: set[Value] = set()
    while pending:
        value = pending.pop()
        if len(seen) > _MAX_CLIPPING_VALUES:
            return set()
        if isinstance(value, Gradient):
            found.update(value.sources)
        elif not value.tapes:
            parents = set(value.parents) - seen
            seen.update(parents)
            pending += parents
    return found
