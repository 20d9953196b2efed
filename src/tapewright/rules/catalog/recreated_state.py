from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.lines import Lines
from tapewright.analysis.untrained import is_given
from tapewright.graph import Node, Op, downstream
from tapewright.graph.facts.lifetimes import Holders, RemadeOptimizer, RemadeWeights
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words
from tapewright.source.places import NOWHERE, Place
from tapewright.source.repetition import is_long, loops_of
from tapewright.source.traced import RUNS_ONCE


@dataclass(kw_only=True)
class Recreated(Fault):
    remade: RemadeOptimizer | RemadeWeights
    repeated_at: Place | None = None
    is_never_held: bool = False
    """A model makes a layer as it runs, which the optimizer that was made beforehand cannot hold."""


def describe(fault: Recreated, wording: Wording) -> Words:
    remade, story = fault.remade, [(fault.repeated_at, "it is made again by each of these calls")]
    if isinstance(remade, RemadeWeights):
        return Words(
            f"this made new weights for each of {remade.steps} steps"
            if remade.steps
            else "this makes new weights each time",
            "make it once, before the loop or in the model's `__init__`, and use that one at every step.",
            story,
            "weights are made afresh at every step",
            "error" if fault.is_never_held else None,
            outcome="so they start from their initial values again, and never learn",
        )
    label = "this makes a new one each time, for weights that carry on"
    if remade.times:
        steps = "one step" if remade.steps_each == 1 else f"{remade.steps_each} steps or fewer"
        label = f"this made {remade.times} in a row for the same weights, and replaced each after {steps}"
    return Words(
        label,
        "make the optimizer once, before the loop. To change its rate, assign to that or use a schedule.",
        story,
        "the optimizer is made afresh again and again",
        outcome="so its momentum, its averages and its schedule start from nothing each time",
    )


def find(flow: Flow) -> Iterator[Recreated]:
    call = flow.call
    for weights in call.facts_of(RemadeWeights):
        meant = sorted(
            (node for node in weights.weights if _is_meant_to_learn(flow, node)), key=lambda n: n.time
        )
        if meant and (place := _making(Lines(call).made(meant[0]), flow)) is not NOWHERE:
            is_never_held = getattr(place.scope, "name", "") == "forward" and _is_unheld_layer(flow, meant[0])
            yield Recreated(RULE.name, "silent", place, [], remade=weights, is_never_held=is_never_held)
    for optimizer in call.facts_of(RemadeOptimizer):
        place = optimizer.place
        if all(is_long(loop, 3) for loop in loops_of(place)[-1:]):
            yield Recreated(RULE.name, "silent", place, [], remade=optimizer, repeated_at=place.caller)


def _is_unheld_layer(flow: Flow, weight: Node) -> bool:
    """A normalisation that stays as it was made still does its work."""
    is_unheld = flow.call.implies_sources and weight.layer is not None and weight in flow.other_weights
    return is_unheld and any(edge.head.op in (Op.MATMUL, Op.INDEX) for edge in weight.uses)


def _making(made: Place, flow: Flow) -> Place:
    """Where a model makes its layers as it should, the fault is the call that makes the model."""
    places = {node.place for node in flow.gets_gradient if node.is_operation and node.recorded}
    scopes = {place.scope for place in (*places, *flow.call.place.stack)}
    running = {scope for scope in scopes if getattr(scope, "name", "") not in RUNS_ONCE}
    return next((place for place in reversed(made.stack) if place.scope in running), made)


def _is_meant_to_learn(flow: Flow, weight: Node) -> bool:
    """A variable may also wrap an input, search for one, or hold a step's own working."""
    if weight not in flow.gets_gradient or is_given(weight):
        return False
    if weight in flow.nodes(flow.call.sources) and (weight.layer or not flow.other_weights):
        return flow.call.update is not None or any(each.has_optimizer for each in flow.call.facts_of(Holders))
    reads = downstream([weight], lambda edge: edge.head.op is Op.MOVE)
    return bool(weight.layer) or any(
        e.head.op is Op.MATMUL and e.slot == 1 for read in reads for e in read.uses
    )


FOR_PYTORCH = Guide(
    explanation="""
        A layer that is made inside `forward`, or a model that is made inside the step, has new random
        weights each time, so whatever it learned is lost. The first is an error, since no optimizer can
        hold such a layer. An optimizer that is made inside the loop forgets its momentum and its averages.
        Adam then moves every weight by the whole learning rate, however small its gradient.

        Weights are reported after 4 steps that each had new ones. An optimizer is reported when one line
        has made 3 in a row that each lasted for one step (5 if their rates differ), or 4 with one rate that
        each lasted for at most 16 steps.

        It is not reported for plain SGD or L-BFGS, for an optimizer that loads the state of the last, for
        layers without weights, or for a copy of a model. Nor is it where the weights are new or are loaded
        between optimizers, as in cross-validation, a sweep and Reptile.
    """,
    remedies=(
        "Make layers in `__init__`, and only call them in `forward`. `nn.LazyLinear` infers its size.",
        "Make the optimizer once. To change the rate, use a scheduler or set it in `param_groups`.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 1)
        + optimizer = torch.optim.Adam(model.parameters())

          for _ in range(20):
        -     optimizer = torch.optim.Adam(model.parameters())
              optimizer.zero_grad()
              model(torch.ones(4, 3)).square().mean().backward()
              optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        A layer that is made inside `call`, or a model or variable that is made inside the step, has new
        random weights each time, so whatever it learned is lost. An optimizer that is made inside the loop,
        as by a `compile` before every short `fit`, forgets its momentum and its averages and restarts its
        schedule. Adam then moves every weight by the whole learning rate, however small its gradient.

        Weights are reported after 4 steps that each had new ones. An optimizer is reported when one line has
        made 3 in a row that each lasted for one step or one epoch (5 if their rates differ), or 4 with one
        rate that each lasted for at most 16 steps.

        It is not reported for plain SGD, for layers without weights, for a variable that wraps an input, or
        for a copy that is filled from another model. Nor is it where the weights are new or are assigned to
        between optimizers, as in cross-validation, a sweep and Reptile, or where other layers are trained in
        each stage. `check` finds a layer that is made inside the tape, and an optimizer that is made in the
        innermost loop.
    """,
    remedies=(
        "Make layers in `__init__` or `build`, and only call them in `call`.",
        "Make the optimizer, and call `compile`, once. A later `fit` carries on where the last one stopped.",
        "To change the rate, set `optimizer.learning_rate`.",
    ),
    example="""
          import keras
          import tensorflow as tf

          w = tf.Variable(1.0)
        + optimizer = keras.optimizers.Adam(0.1)

          for _ in range(20):
        -     optimizer = keras.optimizers.Adam(0.1)
              with tf.GradientTape() as tape:
                  loss = (w - 3) ** 2
              optimizer.apply([tape.gradient(loss, w)], [w])
    """,
)

RULE = Rule(
    name="recreated-state",
    summary="An optimizer, a layer or a variable is made afresh at every step.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)
