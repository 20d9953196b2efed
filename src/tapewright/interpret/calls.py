"""Describe a gradient that the interpreter came upon as a call for the analysis."""

from __future__ import annotations

from collections.abc import Iterable

from tapewright.graph import GradientCall, Op, Scope, Source, Unknown, Update
from tapewright.interpret.core import Data
from tapewright.interpret.nodes import AbstractNode, Kind, Request
from tapewright.interpret.unfolding import closure, identities, unfold
from tapewright.rules.dialect import Dialect


class NoWeights(Data):
    """Stands in a list of weights that is empty. If the model is frozen, its place is where that was done."""

    is_frozen = False


def describe(request: Request, framework: Dialect, partners: Iterable[Request]) -> GradientCall:
    """`partners` are all the program's requests for the same target."""

    def source(node: AbstractNode) -> Source:
        is_variable = node.kind is Kind.VARIABLE or node.model
        is_certain = request.certain or (node.is_statistic and request.is_computed_on)
        is_frozen = node.trainable is False or (recording is not None and node in recording.frozen)
        made = Source(node.name, is_variable, is_variable and not is_frozen, is_certain)
        made.is_derived = node in request.derived
        if node.kind is Kind.UNKNOWN:
            what = "is a model whose layers are not in view" if node.model else "is not known to be a tensor"
            made.unknown = Unknown(node.place if node.name else written or node.place, what, name=node.name)
        nodes[made] = node
        return made

    target, written = framework.arguments(request.place)
    asked, recording = request.sources, request.recording
    if asked is None:
        asked = _weights_behind(request.target, "stop-gradient") or _weights_behind(request.target)
    nodes: dict[Source, AbstractNode] = {}
    absent = [node for node in asked if isinstance(node, NoWeights)]
    sources = [source(node) for node in dict.fromkeys(asked) if node not in absent]
    partners = (each for each in partners if each is not request)
    also_trained = [source(node) for each in partners for node in each.sources or ()]
    applied = request.update
    taken_for: dict[Source, list[Source]] = {}
    crossed = [pair for pair in (applied.pairs if applied else ()) if _is_crossed(request, *pair)]
    if applied and _is_for_others(request):
        taken_for = dict.fromkeys(map(source, applied.variables), sources)
    elif applied and applied.is_exact:
        taken_for = {
            source(variable): [s for s in sources if nodes[s] is origin] for origin, variable in crossed
        }
    call = GradientCall(request.place, unfold(request, nodes), sources, None, None, target, written)
    call.also_trained, call.gives_zeros = also_trained, request.zeros
    call.expects_none, call.sees_whole_program = request.filtered, request.whole_program
    call.stop_shows_intent = framework.stop_shows_intent
    call.survives_none = not request.is_computed_on
    if applied:
        call.update = Update(applied.place, taken_for)
        if crossed and not taken_for:
            call.update.unknown = Unknown(applied.place, "may list the variables in another order")
    if request.implied_by:
        call.implies_sources, call.sources_argument = True, request.implied_by
    call.no_sources = request.doubt
    if not sources and not request.doubt and not (absent and request.whole_program):
        call.no_sources = Unknown(call.sources_argument or call.place, "was not seen to have any variables")
    call.frozen_at = next((node.place for node in absent if node.is_frozen), None)
    if recording:
        call.scope = Scope(
            recording.place, recording.watches_variables, lambda: unfold(request, nodes, recording.nodes)
        )
        if recording.nodes and not recording.is_always_on:
            call.scope.span = (recording.nodes[0].serial,), (recording.nodes[-1].serial,)
        if recording.out_of_sight:
            call.scope.unknown = Unknown(recording.place, "is handled by code that is not followed")
    call.facts = [fact for facts in request.facts for fact in facts(call)]
    return call


def _weights_behind(target: AbstractNode, *ends: str) -> list[AbstractNode]:
    behind = closure([target], lambda node: () if node.cut in ends else node.edges)
    return [node for node in behind if node.is_weight]


def _is_for_others(request: Request) -> bool:
    """Whether the update's variables are weights, and surely none that its gradients were taken for."""
    assert request.update
    variables = request.update.variables
    asked = [source for each in request.update.requests for source in each.sources or ()]
    if not all(node.is_weight for node in variables) or not set(asked).isdisjoint(variables):
        return False
    unsure = [node for node in (*asked, *variables) if node.op is not Op.VARIABLE]
    return not any(set(variables if node in asked else asked) & identities(node).keys() for node in unsure)


def _is_crossed(request: Request, origin: AbstractNode, variable: AbstractNode) -> bool:
    """Whether one of the request's variables gets the gradient of another."""
    return origin is not variable and all(
        each.is_weight and each in (request.sources or ()) for each in (origin, variable)
    )
