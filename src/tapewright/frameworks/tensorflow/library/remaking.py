"""Layers and optimizers that the source shows to be made at every turn of a training loop."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapewright.graph import GradientCall, Op
from tapewright.graph.facts.lifetimes import RemadeOptimizer, RemadeWeights
from tapewright.interpret import remaking
from tapewright.source import changes, repetition
from tapewright.source.places import Place
from tapewright.source.traced import RUNS_ONCE

_WITH_STATE = "adadelta adafactor adagrad adam adamax adamw ftrl lamb lion muon nadam rmsprop"


def remade_weights(call: GradientCall) -> Iterator[RemadeWeights]:
    """Those of a layer that one function makes and calls, inside the tape."""
    made = [node for node in call.graph.nodes if node.op is Op.VARIABLE and node.is_weight and node.recorded]
    loops = repetition.loops_of(call.place) if made else []
    if loops and repetition.is_long(loops[-1]):
        weights = [
            node
            for node in made
            if node.layer
            and not changes.has_keyword(node.place, "trainable")
            and repetition.runs_every_turn(node.place, loops[-1])
            and not any(getattr(each.scope, "name", "") in RUNS_ONCE for each in node.place.stack)
            and any(edge.head.place.scope is node.place.scope for edge in node.uses)
        ]
        if weights and not any(
            copy.scope is weights[0].place.scope
            for copy in changes.weight_copies([weights[0].place.document])
        ):
            yield RemadeWeights(weights)


def remade_optimizer(made: Place, kind: str, used: Place, call: GradientCall) -> Iterator[RemadeOptimizer]:
    """`used` makes one step, or one pass over the data, with the optimizer that was made there."""
    if kind.lower() in _WITH_STATE.split() or (kind == "SGD" and _has_momentum(made)):
        yield from remaking.remade_optimizer(made, used, call, freezes="trainable")


def _has_momentum(made: Place) -> bool:
    momentum = made.argument(1, "momentum")
    return momentum is not None and isinstance(momentum.node, ast.Constant) and bool(momentum.node.value)
