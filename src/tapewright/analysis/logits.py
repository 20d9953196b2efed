"""Probabilities that are taken for logits, and logits that are taken for probabilities."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.analysis.lines import Lines
from tapewright.analysis.normal_form import LINEAR, summands
from tapewright.analysis.ranges import PICKS, SLACK, Ranges, is_linear_output, number_of, origin
from tapewright.graph import Node, Op, downstream
from tapewright.graph.facts.logits import Intake, Seen, Taker

_LOSSES = (Op.LOG, Op.ERROR, Op.CROSS_ENTROPY)
_PASSES_ON = LINEAR | {Op.INDEX, Op.CLIP}
_TAKE_LOGITS = ("cross_entropy", "binary_cross_entropy_with_logits")
_TAKE_LOGARITHMS = ("nll_loss", "kl_div")
_FARTHEST_LOSS = 8
_EPSILON = 2e-3


class Mismatch(NamedTuple):
    intake: Intake
    maker: Node | None
    """The activation that made the probabilities, or the last step of the logits."""
    seen: Seen | None
    is_sure: bool


def mismatches(flow: Flow) -> Iterator[Mismatch]:
    """One for each value that is mistaken at a place. What a library says of its call comes first."""
    ranges, told = Ranges(flow.call, flow.live), set()
    stated = sorted(known_intakes(flow), key=lambda intake: intake.taker is not Taker.DISTRIBUTION)
    # The operations inside a stated call say nothing new, and neither do the methods of a distribution.
    covered = {origin(intake.given) for intake in stated if intake.result}
    shown = (intake for intake in _shown_by_graph(flow) if origin(intake.given) not in covered)
    distributed = set()
    for intake in (*stated, *shown):
        found = _probabilities(ranges, intake) if intake.wants_logits else _logits(flow, ranges, intake)
        if intake.wants_logarithms:
            found = _not_logarithms(flow, intake, found)
        if found is None:
            continue
        maker = Lines(flow.call).built(found.maker).location if found.maker else None
        if intake.taker is Taker.DISTRIBUTION:
            distributed.add(maker)
        elif maker in distributed:
            continue
        if (intake.place.location, maker) not in told:
            told.add((intake.place.location, maker))
            yield found


def known_intakes(flow: Flow) -> Iterator[Intake]:
    """Those that a library states, and the losses that are one operation each."""
    yield from flow.call.facts_of(Intake)
    for node in flow.ancestors:
        if node.function in (*_TAKE_LOGITS, *_TAKE_LOGARITHMS, "binary_cross_entropy") and node.inputs[1:]:
            yield Intake(
                taker=Taker.LOSS,
                wants_logits=node.function != "binary_cross_entropy",
                wants_logarithms=node.function in _TAKE_LOGARITHMS,
                has_no_setting=True,
                given=node.inputs[0].tail,
                place=Lines(flow.call).ran(node),
                labels=node.inputs[1].tail if node.function.startswith("binary") else None,
                result=node,
            )


def _not_logarithms(flow: Flow, intake: Intake, probabilities: Mismatch | None) -> Mismatch | None:
    """`nll_loss` also serves to pick one entry of each row, and as one half of a cross-entropy."""
    loss, given = intake.result, intake.given
    assert loss
    ways = downstream([loss], lambda edge: edge.head in flow.ancestors)
    if loss.function == "nll_loss":
        terms = summands(flow.target, ways)
        if not any(term.value is loss and term.weight.number > 0 for term in terms):
            return None
        if any(use.head in flow.gets_gradient and use.head is not loss for use in given.uses):
            return probabilities and probabilities._replace(is_sure=False)
    if probabilities:
        return probabilities._replace(is_sure=loss.function == "kl_div")
    return Mismatch(intake, origin(given, PICKS), None, is_sure=False) if is_linear_output(given) else None


def _shown_by_graph(flow: Flow) -> Iterator[Intake]:
    lines = Lines(flow.call)
    for node in flow.ancestors:
        if node.on_host or not node.inputs:
            continue
        given, taker = node.inputs[0].tail, None
        if node.op is Op.CROSS_ENTROPY:
            taker = Taker.LOSS
        elif node.op in (Op.SOFTMAX, Op.LOG_SOFTMAX) or node.function == "sigmoid":
            # Between hidden layers, a softmax of gates or a sigmoid of weights is a matter of design.
            is_second_softmax = node.op is Op.SOFTMAX and origin(given, _PASSES_ON).op is Op.SOFTMAX
            if is_second_softmax or node.op is Op.LOG_SOFTMAX or any(_ends_in_loss(flow, node)):
                taker = Taker.ACTIVATION
        elif node.op is Op.CLIP and (raw := _clipped_to_a_probability(node)):
            place = lines.ran(node)
            if set(_ends_in_loss(flow, node)) == {True}:
                yield Intake(taker=Taker.LOSS, wants_logits=False, given=raw, place=place, is_written=False)
        if taker:
            is_hidden = node.layer is not None and node.layer.replayed and node.layer.built is None
            yield Intake(
                taker=taker, wants_logits=True, given=given, place=lines.ran(node), is_written=not is_hidden
            )


def _ends_in_loss(flow: Flow, node: Node, depth: int = 0) -> Iterator[bool]:
    """For each way on from a value: whether it is scored as it stands, and weighs nothing else."""
    for use in node.uses:
        head = use.head
        if head not in flow.gets_gradient:
            continue
        weighs = head.op is Op.MULTIPLY and all(edge.tail in flow.live for edge in head.inputs)
        if head.op in _PASSES_ON and head.uses and depth < _FARTHEST_LOSS and not weighs:
            yield from _ends_in_loss(flow, head, depth + len(node.uses))
        else:
            yield head.op in _LOSSES


def _clipped_to_a_probability(clip: Node) -> Node | None:
    """The linear output that is forced between an epsilon and 1, as is done before a logarithm."""
    limits: list[float | None] = []
    while clip.op is Op.CLIP and clip.inputs and len(limits) < 2:
        limits += [number_of(edge.tail) for edge in clip.inputs[1:]] or [None, None]
        clip = clip.inputs[0].tail
    known = sorted(limit for limit in limits if limit is not None)
    is_unit = len(known) == 2 and 0 < known[0] <= _EPSILON and 1 - _EPSILON <= known[1] <= 1
    return clip if is_unit and is_linear_output(clip) else None


def _probabilities(ranges: Ranges, intake: Intake) -> Mismatch | None:
    bounds, seen = ranges.of(intake.given), intake.seen
    if bounds and bounds.is_probability:
        return Mismatch(intake, bounds.activation, None, is_sure=intake.taker is not Taker.ACTIVATION)
    # What came back from the host has no history to go by.
    if seen and seen.sums_to_one and origin(intake.given, PICKS - {Op.CHOICE}).op is Op.CHOICE:
        return Mismatch(intake, None, seen, is_sure=False)
    return None


def _logits(flow: Flow, ranges: Ranges, intake: Intake) -> Mismatch | None:
    given, seen = intake.given, intake.seen
    if intake.result and given not in flow.live:
        return None
    if (value := flow.call.value(given)) is not None and value.size:
        seen = Seen(float(value.min()), float(value.max()))
    last, bounds = origin(given, PICKS), ranges.of(given)
    is_unbounded = is_linear_output(given) or last.op is Op.LOG_SOFTMAX
    maker = bounds.activation if bounds else last
    if seen is None:
        is_signed = bounds is not None and bounds.function == "tanh" and bounds.low < -SLACK
        return Mismatch(intake, maker, None, is_sure=False) if is_unbounded or is_signed else None
    is_open = is_unbounded or (bounds is not None and bounds.high == math.inf)  # dropout passes 1 too
    is_too_high = seen.high > 1 + SLACK and is_open and not intake.normalises
    if seen.low < -SLACK or is_too_high:
        is_stated = intake.is_written or intake.result is not None
        return Mismatch(intake, maker, seen, is_sure=is_unbounded and is_stated)
    return None
