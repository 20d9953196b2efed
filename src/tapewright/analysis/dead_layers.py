"""Why some layers get no gradient to speak of, while others do."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.analysis.zeros import zero_weights
from tapewright.graph import Array, Node, Op, Source, carries_gradient, downstream, upstream

_FLAT = 1e-3
"""A slope below this share of the steepest counts as none."""
_MOSTLY = 0.9
_UNSCALED = 10.0
_EARLY_STEPS = range(4, 17)
_DEEP = 5


class Why(Enum):
    ZERO_WEIGHTS = auto()
    DEAD_UNITS = auto()
    SATURATED = auto()
    UNSCALED = auto()
    DEEP = auto()


class Dead(NamedTuple):
    sources: list[Source]
    why: Why
    node: Node
    """The weight or the activation."""
    figure: float = 0.0
    """The largest input, or the number of activations in a row."""


def dead_layers(flow: Flow) -> Iterator[Dead]:
    """With no cause in sight there is no finding: a bias before a normalisation is idle, and harmless."""
    assert flow.call.observed
    quiet = _in_quiet_layers(flow)
    is_early = flow.call.observed.step in _EARLY_STEPS
    activations = [node for node in flow.live if node.op is Op.SQUASH and node in flow.gets_gradient]
    activations.sort(key=lambda node: node.time)
    if flow.call.observed.vanishes and (weights := zero_weights(flow)):
        yield Dead(flow.connected, Why.ZERO_WEIGHTS, min(weights, key=lambda node: node.time))
    elif is_early and (unscaled := next(_on_unscaled_inputs(flow, activations), None)):
        yield unscaled
    elif quiet and (dead := next(_causes(flow, quiet, activations), None)):
        yield dead


def _in_quiet_layers(flow: Flow) -> list[Source]:
    def layer(source: Source) -> object:
        return use[:2] if (use := flow.node(source).layer) else source

    learning = {layer(source) for source in flow.connected if source.quiet_since is None}
    quiet = [source for source in flow.connected if source.is_variable and source.quiet_since is not None]
    return quiet if any(layer(source) not in learning for source in quiet) else []


def _causes(flow: Flow, quiet: list[Source], activations: list[Node]) -> Iterator[Dead]:
    after = downstream(flow.nodes(quiet), carries_gradient)
    hidden = [node for node in activations if node in after and _feeds_a_layer(flow, node)]
    for weight in sorted(flow.nodes(quiet), key=lambda node: node.time) if hidden or quiet[1:] else ():
        reads = [weight, *(edge.head for edge in weight.uses if edge.head.op is not Op.MATMUL)]
        numbers = next((n for read in reads if (n := flow.call.value(read)) is not None), None)
        if numbers is not None and numbers.ndim > 1 and not numbers.any():
            yield Dead(quiet, Why.ZERO_WEIGHTS, weight)
    for node in hidden:
        share = _flat_share(node, flow.call.value(node))
        if node.function.startswith("relu") and share == 1:
            yield Dead(quiet, Why.DEAD_UNITS, node)
        elif not node.function.startswith("relu") and share >= _MOSTLY:
            yield Dead(quiet, Why.SATURATED, node)
    bounded = [node for node in hidden if node.function in ("sigmoid", "tanh") and node.layer]
    if len({node.layer for node in bounded}) >= _DEEP and all(source.norm for source in quiet):
        yield Dead(quiet, Why.DEEP, bounded[0], len({node.layer for node in bounded}))


def _on_unscaled_inputs(flow: Flow, activations: list[Node]) -> Iterator[Dead]:
    """The few units that are not saturated get a huge gradient, so its norm shows nothing."""
    for node in activations:
        if node.function in ("sigmoid", "tanh") and _flat_share(node, flow.call.value(node)) >= _MOSTLY:
            own = upstream([node], lambda edge: edge.head in flow.live and edge.carries_gradient)
            products = [each for each in own if each.op is Op.MATMUL]
            data = [
                flow.call.value(e.tail) for each in products for e in each.inputs if e.tail not in flow.live
            ]
            largest = max(
                (float(abs(each).max()) for each in data if each is not None and each.size), default=0
            )
            if largest > _UNSCALED and sum(each.op is Op.SQUASH for each in own) == 1:
                yield Dead([s for s in flow.connected if flow.node(s) in own], Why.UNSCALED, node, largest)


def _feeds_a_layer(flow: Flow, node: Node) -> bool:
    """A hinge in the loss is meant to rest."""
    return any(each.op is Op.MATMUL and each in flow.gets_gradient for each in downstream([node]))


def _flat_share(node: Node, outputs: Array | None) -> float:
    if outputs is None or not outputs.size or not (outputs == outputs).all():
        return 0.0
    if node.function.startswith("relu"):
        return float((outputs == 0).mean())
    centred = 2 * outputs - 1 if node.function == "sigmoid" else outputs
    return float((1 - centred * centred < _FLAT).mean())
