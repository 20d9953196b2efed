from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.dead_layers import Dead, Why, dead_layers
from tapewright.analysis.lines import Lines
from tapewright.analysis.zeros import held_flat
from tapewright.graph.facts.weights import Filled
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


@dataclass(kw_only=True)
class DeadLayer(Fault):
    dead: Dead


def find(flow: Flow) -> Iterator[Fault]:
    found = list(dead_layers(flow)) if flow.call.observed else []
    if not found and flow.call.implies_sources:
        yield from held_flat(flow)
    for dead in found:
        filled = (fact.place for fact in flow.call.facts_of(Filled) if fact.weight is dead.node)
        place = next(filled, None) or Lines(flow.call).built(dead.node)
        yield DeadLayer("dead-layer", "silent", place, dead.sources, dead=dead)


def describe(fault: Fault, wording: Wording) -> Words:
    assert isinstance(fault, DeadLayer)  # the others are described by their own rule
    call, (sources, why, node, figure) = wording.call, fault.dead
    assert call.observed
    label, help = {
        Why.ZERO_WEIGHTS: (
            "these weights start at zero, and each layer's gradient is multiplied by another's zeros",
            "start them at random, as layers do. Of two layers in a row, only one may start at zero.",
        ),
        Why.DEAD_UNITS: (
            "every one of these ReLUs gives 0 for every example",
            "lower the learning rate, centre the inputs or drop a negative bias; or use a leaky ReLU.",
        ),
        Why.SATURATED: (
            f"this {node.function} is saturated for nearly every unit and example",
            "scale its inputs, or start from smaller weights and a lower learning rate.",
        ),
        Why.UNSCALED: (
            f"inputs as large as {figure:.3g} saturate this {node.function} nearly everywhere",
            "scale the inputs to a mean near 0 and a spread near 1.",
        ),
        Why.DEEP: (
            f"the gradient shrinks in each of the {figure:.0f} saturating activations from here on",
            "use ReLUs, normalisation or residual connections.",
        ),
    }[why]
    share, names = f"{len(sources)} of {len(call.sources)} {wording.variables}", wording.names(sources)
    if why is Why.UNSCALED:
        headline = f"a layer is saturated from the start, as seen at step {call.observed.step}"
        return Words(label, help, (), headline, outcome=f"so {names} can hardly learn")
    since = max(source.quiet_since or 1 for source in sources)
    largest, theirs = (max(each.norm or 0 for each in group) for group in (call.sources, sources))
    size = (
        f"a gradient of at most {theirs:.1g} beside {largest:.1g}" if theirs else "a gradient of exactly zero"
    )
    headline = f"{share} have had {size} from step {since} to step {call.observed.step}"
    outcome = (
        f"so the other {wording.variables} learn without {names}" if largest else "so nothing is learned"
    )
    return Words(label, help, (), headline, outcome=outcome)


FOR_PYTORCH = Guide(
    explanation="""
        The loss falls a little, because the last bias learns the mean, and then stops. A layer counts as dead
        once its gradient has been below a millionth of the largest for eight steps in a row, or below both
        1e-6 and a thousandth of the largest. A cause must be in sight too: weights that start at zero, ReLUs
        that are all off, a saturated sigmoid or tanh, or five such modules in a row. A first layer counts too
        if nine in ten of its outputs are saturated early on, by inputs beyond 10.

        One layer that starts at zero, as in a low-rank adapter, is no fault. Neither is a head that a mask
        leaves idle. If every gradient is zero, the rule is `zero-gradient-op`. Only `run` finds it.
    """,
    remedies=(
        "Leave the weights of hidden layers as PyTorch draws them.",
        "Scale the inputs to a mean near 0 and a spread near 1.",
        "If the ReLUs died during training, lower the learning rate.",
    ),
    example="""
          import torch
          from torch import nn

          model = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 1))
        - nn.init.zeros_(model[0].weight)
          nn.init.zeros_(model[0].bias)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

          x = torch.randn(16, 2)
          for _ in range(8):
              optimizer.zero_grad()
              ((model(x) - 3 * x[:, :1]) ** 2).mean().backward()
              optimizer.step()
    """,
    needs_running=True,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        The loss falls a little, because the last bias learns the mean, and then stops. A layer counts as dead
        once its gradient has been below a millionth of the largest for eight steps in a row, or below both
        1e-6 and a thousandth of the largest. A cause must be in sight too:
        weights that start at zero, ReLUs that are all off, a saturated sigmoid or tanh, or five of
        those in a row. A first layer counts too if nine in ten of its outputs are saturated early on, by
        inputs beyond 10.

        One layer that starts at zero, as in a low-rank adapter, is no fault. Neither is a head that a mask
        leaves idle. If every gradient is zero, the rule is `zero-gradient-op`. Only `run` finds it.
    """,
    remedies=(
        "Leave hidden layers their default initialiser.",
        "Scale the inputs, for instance with `keras.layers.Normalization` or `Rescaling`.",
        "If the ReLUs died during training, lower the learning rate.",
    ),
    example="""
          import keras
          import tensorflow as tf

        - hidden = keras.layers.Dense(8, "relu", kernel_initializer="zeros")
        + hidden = keras.layers.Dense(8, "relu")
          model = keras.Sequential([hidden, keras.layers.Dense(1)])
          optimizer = keras.optimizers.SGD()

          x = tf.random.normal((16, 2))
          for _ in range(8):
              with tf.GradientTape() as tape:
                  loss = tf.reduce_mean((model(x) - 3 * x[:, :1]) ** 2)
              optimizer.apply(tape.gradient(loss, model.weights), model.weights)
    """,
    needs_running=True,
)

RULE = Rule(
    name="dead-layer",
    summary="A layer's gradient stays zero or tiny while other layers learn.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)
