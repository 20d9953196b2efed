"""Why weights stay as they are though their gradients flow, and the line that is to blame."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from tapewright.analysis import names, target_networks, untrained
from tapewright.analysis.flow import Flow
from tapewright.analysis.intent import is_never_read
from tapewright.analysis.lines import Lines
from tapewright.graph import Node, Op
from tapewright.graph.facts.layers import Untracked
from tapewright.graph.facts.lifetimes import EmptySteps, Ending, FutileUpdate, Holders, SpentSchedule
from tapewright.source import changes, definitions
from tapewright.source.places import NOWHERE, Place, callee_name
from tapewright.source.statements import uncalled

_FEWEST_STEPS = 8
_LEAST_USUAL_RATE = 9e-6
"""If a step at this rate is lost, the weight's type or scale is to blame."""


class Reason(Enum):
    LEFT_OUT = auto()
    NOT_APPLIED = auto()
    """The update takes some of the gradients, and not these."""
    NO_UPDATE = auto()
    NEVER_STEPS = auto()
    UNCALLED_STEP = auto()
    ADDED_LATER = auto()
    THAWED = auto()
    SAME_LIST = auto()
    NO_GRADIENT = auto()
    UNCALLED_GRADIENT = auto()
    LOST_STEP = auto()
    ZERO_RATE = auto()
    SCHEDULE = auto()
    SPENT = auto()
    HURRIED = auto()
    """A schedule that counts epochs is advanced at every update."""
    ROUNDED = auto()
    RESTORED = auto()
    NEVER_SYNCED = auto()
    IDLE_SYNC = auto()
    BLANK_CLONE = auto()
    ALIAS = auto()


class Stagnation(NamedTuple):
    reason: Reason
    place: Place
    related: Place | None = None
    names: str = ""
    steps: int = 0
    rate: float | None = None


def stagnations(flow: Flow) -> Iterator[Stagnation]:
    call = flow.call
    if not any(source.is_variable for source in call.sources):
        return
    if alias := target_networks.alias_of_sources(flow):
        yield Stagnation(
            Reason.ALIAS, alias.made_at, alias.target, names.listing(f"`{n}`" for n in alias.names)
        )
    for empty in call.facts_of(EmptySteps):
        named = uncalled(call.place, "backward")
        reason = Reason.UNCALLED_GRADIENT if named else Reason.NO_GRADIENT
        yield Stagnation(reason, named or call.place, steps=empty.steps)
    for futile in call.facts_of(FutileUpdate):
        yield from _futile(flow, futile)
    for spent in call.facts_of(SpentSchedule):
        place = spent.rate_set_at or _rate_of(flow, spent.optimizer)
        reason = Reason.HURRIED if callee_name(place.node) == "step" else Reason.SPENT
        yield Stagnation(reason, place, spent.update, steps=spent.steps)
    for ending in call.facts_of(Ending):
        if ending.steps is None or ending.steps >= _FEWEST_STEPS:
            untracked = {fact.variable for fact in call.facts_of(Untracked)}
            old = {node: fate for node, fate in ending.fates.items() if node.is_weight and not fate.is_late}
            untouched = {node for node, fate in old.items() if fate.is_untouched} - untracked
            found = (_unstepped if call.implies_sources else _unapplied)(flow, ending, untouched)
            found = found or _left_out(flow, untouched) or _unsynced(flow, ending)
            yield from [found._replace(steps=ending.steps or 0)] if found else ()


def _futile(flow: Flow, futile: FutileUpdate) -> Iterator[Stagnation]:
    weights = [flow.node(s) for s in flow.connected if s.norm != 0 and flow.node(s) in futile.weights]
    if not weights or (futile.restored_at and untrained.is_tried_out(flow, futile.restored_at)):
        return
    if futile.restored_at and futile.rate != 0:
        reason, place = Reason.RESTORED, futile.restored_at
    else:
        reason = (
            Reason.SCHEDULE if futile.rate is None else Reason.ROUNDED if futile.rate else Reason.ZERO_RATE
        )
        place = futile.rate_set_at or _rate_of(flow, futile.optimizer)
        if futile.rate and futile.rate >= _LEAST_USUAL_RATE:
            place = Lines(flow.call).made(weights[0])
    place = futile.place if place is NOWHERE else place
    yield Stagnation(reason, place, futile.place, _named(weights), futile.steps, futile.rate)


def _rate_of(flow: Flow, optimizer: Place) -> Place:
    """Where the learning rate that this call is given was written."""
    rate = optimizer.argument(1 if flow.call.implies_sources else 0, "learning_rate", "lr")
    if rate is None or not isinstance(rate.node, ast.Name):
        return rate or optimizer
    found = definitions.reaching(rate, rate.node.id)[0]
    if not found and rate.node.id not in {a.arg for a in ast.walk(rate.scope) if isinstance(a, ast.arg)}:
        found = definitions.of_name(rate.node.id, rate.document.tree.body)
    return rate.at(found[0].value) if len(found) == 1 else rate


def _unapplied(flow: Flow, ending: Ending, untouched: set[Node]) -> Stagnation | None:
    call = flow.call
    sources = [flow.node(source) for source in flow.connected if source.is_variable]
    idle = [node for node in sources if node in untouched]
    if call.update:
        return Stagnation(Reason.NOT_APPLIED, call.update.place, None, _named(idle)) if idle else None
    if not sources or not all(node in ending.fates and ending.fates[node].is_unchanged for node in sources):
        return None
    if isinstance(call.place.parent, ast.Expr) or ending.fates[sources[0]].is_late:  # a probe or a benchmark
        return None
    # A variable of its own may be an input's perturbation, and a program may only study its gradients.
    layers = any(node.layer for node in idle)
    weights = layers or not all(map(untrained.is_given, idle))
    step = untrained.lost_step(call.place)
    if step and (layers or (weights and not ending.has_trained)):
        return Stagnation(Reason.LOST_STEP, step)
    is_forgotten = weights and (ending.idle_optimizer or is_never_read(call.place))
    is_never_used = ending.idle_optimizer and not ending.has_trained and any(node.layer for node in sources)
    if is_forgotten or is_never_used:
        return Stagnation(Reason.NO_UPDATE, call.place, ending.idle_optimizer)
    return None


def _unstepped(flow: Flow, ending: Ending, untouched: set[Node]) -> Stagnation | None:
    """Where the optimizers hold the weights, and the call names none."""
    call, lines = flow.call, Lines(flow.call)
    for holders in call.facts_of(Holders):
        idle = [node for node in holders.idle if node in flow.gets_gradient and node.is_weight]
        if idle and not untrained.shapes_an_input(flow):
            named = uncalled(call.place, "step")
            reason = Reason.UNCALLED_STEP if named else Reason.NEVER_STEPS
            return Stagnation(reason, named or call.place, holders.idle[idle[0]], _named(idle))
        others = sorted(untouched.intersection(flow.other_weights), key=lambda node: node.time)
        if later := [node for node in others if node in holders.later and not untrained.is_given(node)]:
            return Stagnation(Reason.ADDED_LATER, lines.list_read(), lines.made(later[0]), _named(later))
        if holders.twin and (meant := untrained.meant_to_be_trained(flow, others)):
            return Stagnation(Reason.SAME_LIST, lines.list_read(), holders.twin, _named(meant))
        if thawed := [
            node for node in holders.thawed if node in flow.other_weights and holders.has_optimizer
        ]:
            return Stagnation(Reason.THAWED, lines.list_read(), lines.made(thawed[0]), _named(thawed))
        old = [node for node in holders.loose if node in ending.fates and not ending.fates[node].is_late]
        loose = [node for node in old if node in flow.gets_gradient and not untrained.is_given(node)]
        if loose and holders.has_optimizer:
            return Stagnation(Reason.LEFT_OUT, lines.list_read(), lines.made(loose[0]), _named(loose))
    fates = [ending.fates.get(node) for node in flow.nodes(flow.connected)]
    if fates and all(fate and fate.is_unchanged and not fate.is_late for fate in fates):
        return Stagnation(Reason.LOST_STEP, step) if (step := untrained.rebinding_step(call.place)) else None
    return None


def _left_out(flow: Flow, untouched: set[Node]) -> Stagnation | None:
    call = flow.call
    asked = set(flow.nodes(call.also_trained))
    others = [node for node in flow.other_weights if node in untouched and node not in asked]
    if any(node in untouched for node in flow.nodes(call.sources)) or not call.sources_argument:
        return None
    weights = sorted(untrained.meant_to_be_trained(flow, others), key=lambda node: node.time)
    lines = Lines(call)
    return (
        Stagnation(Reason.LEFT_OUT, lines.list_read(), lines.made(weights[0]), _named(weights))
        if weights
        else None
    )


def _unsynced(flow: Flow, ending: Ending) -> Stagnation | None:
    fates = ending.fates
    blank = {node for node, fate in fates.items() if fate.is_late and fate.is_untouched}
    if uses := target_networks.twin_behind_target(flow, blank):
        return Stagnation(Reason.BLANK_CLONE, Lines(flow.call).made(uses[0].tail), _called(uses[0].head))
    unchanged = {node for node, fate in fates.items() if fate.is_unchanged and not fate.is_late}
    if not (uses := target_networks.twin_behind_target(flow, unchanged)):
        return None
    used = _called(uses[0].head)
    if sync := next(filter(None, (fates[edge.tail].assigned_at for edge in uses)), None):
        return Stagnation(Reason.IDLE_SYNC, sync, used)
    documents = target_networks.documents_of(flow)
    if flow.call.implies_sources and target_networks.may_be_synced_unseen(used, flow.call.place, documents):
        return None
    ran = {fate.assigned_at.node for fate in fates.values() if fate.assigned_at}
    copies = [each for each in changes.weight_copies(documents) if each.node not in ran]
    if any(changes.may_run_later(copy, documents) for copy in copies):
        return None
    own = (fates[node] for node in flow.nodes(flow.call.sources) if node in fates)
    is_updated = flow.call.update or flow.call.implies_sources
    backwards = next((f.assigned_at for f in own if f.assigned_at and is_updated), None)
    return (
        Stagnation(Reason.IDLE_SYNC, backwards, used) if backwards else Stagnation(Reason.NEVER_SYNCED, used)
    )


def _called(node: Node) -> Place:
    """The call of the whole network, and not of one of its layers."""
    stack = node.place.stack
    inside = [
        depth for depth, place in enumerate(stack) if getattr(place.scope, "name", "") in ("call", "forward")
    ]
    return stack[max(inside[0] - 1, 0) if inside else -1]


def _named(weights: list[Node]) -> str:
    return names.listing(f"`{names.of_node(node)}`" for node in weights if node.op is Op.VARIABLE)
