import math
from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.lines import Lines
from tapewright.analysis.ranges import Range, Ranges
from tapewright.analysis.reach import Outside, labels_outside, unreached
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words
from tapewright.source.places import Place


@dataclass(kw_only=True)
class OutOfRange(Fault):
    bounds: Range | None
    """None for the probability in a binary cross-entropy."""
    outside: Outside | None
    compared_at: Place


def find(flow: Flow) -> Iterator[OutOfRange]:
    lines = Lines(flow.call)
    for bounds, error, seen in unreached(flow):
        place = lines.built(bounds.activation)
        yield OutOfRange(RULE.name, "silent", place, [], bounds=bounds, outside=seen, compared_at=error.place)
    for intake, seen in labels_outside(flow):
        squashed = Ranges(flow.call, flow.live).of(intake.given)
        place = intake.skipped or (lines.built(squashed.activation) if squashed else intake.place)
        compared_at = (intake.result or intake.given).place
        yield OutOfRange(RULE.name, "silent", place, [], bounds=None, outside=seen, compared_at=compared_at)


def describe(fault: OutOfRange, wording: Wording) -> Words:
    bounds, outside = fault.bounds, fault.outside
    if outside is None:
        seen = "the targets are rewards plus a discounted value"
    elif outside.low == outside.high:
        seen = f"the target is {outside.low:.3g}"
    else:
        seen = f"the targets run from {outside.low:.3g} to {outside.high:.3g}"
        seen += f" ({outside.number} of {outside.total} are outside)"
    if bounds is None:
        return Words(
            f"this is trained as a probability, between 0 and 1, and {seen}",
            "map the labels to 0 and 1. To predict an amount, use a linear output and a squared error.",
            [(fault.compared_at, "the binary cross-entropy is computed here")],
            headline="the labels lie outside the range of a probability",
            outcome="so the loss has no minimum, and the output is driven to its limit",
        )
    return Words(
        f"this {bounds.function} keeps the prediction {_within(bounds)}, and {seen}",
        "remove the activation from the output, or scale the targets into its range.",
        [(fault.compared_at, "the two are compared here")],
        headline="the output cannot reach its targets",
        outcome="so the error cannot vanish, and the activation is driven to where it is flat",
    )


def _within(bounds: Range) -> str:
    low, high = bounds.low + 0.0, bounds.high + 0.0  # with no sign on a zero
    if math.isinf(low) or math.isinf(high):
        return f"at or above {low:.3g}" if math.isinf(high) else f"at or below {high:.3g}"
    return f"between {low:.3g} and {high:.3g}"


FOR_PYTORCH = Guide(
    explanation="""
        A softmax, a sigmoid, a tanh or a ReLU confines what follows it. When the targets lie outside that
        range, a squared, absolute or Huber error pushes the activation to where it is flat, and learning
        stops. The usual cases are a Q-network that ends like a classifier, a ReLU on an amount that may be
        negative, and normalised images behind a sigmoid. `binary_cross_entropy_with_logits` takes labels
        outside 0 to 1 without complaint, and then has no minimum at all.

        The range is followed through scaling, indexing and `gather`. Targets count as outside when their
        distance from the range, as a root mean square, is over 8% of its width, and more for a small batch.
        So noise on the labels is not reported, and neither are masked labels, actions drawn around a policy's
        mean, or bootstrapped targets that are near the range in the first 15 steps. `check` sees no data. It
        reports only a constant target, and a softmax regressed on bootstrapped ones.
    """,
    remedies=(
        "Leave the output layer of a regression or a value network without an activation.",
        "Or scale the targets into the range, and scale the predictions back where they are used.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 1)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

        - heights = model(torch.randn(8, 3)).sigmoid()
        + heights = model(torch.randn(8, 3))
          loss = ((heights - 170.0) ** 2).mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        A softmax, a sigmoid, a tanh or a ReLU confines what follows it. When the targets lie outside that
        range, a squared, absolute or Huber error pushes the activation to where it is flat, and learning
        stops. The usual cases are a Q-network that ends like a classifier, a ReLU on an amount that may be
        negative, and images scaled to one range with an activation for the other. A binary cross-entropy
        with labels outside 0 to 1 has no minimum at all.

        The range is followed through scaling, indexing and picking by a one-hot. Targets count as outside
        when their distance from the range, as a root mean square, is over 8% of its width, and more for a
        small batch. So noise on the labels is not reported, and neither are masked labels, actions drawn
        around a policy's mean, or bootstrapped targets that are near the range in the first 15 steps.

        The log-cosh error is not recognised under `run`. `check` sees no data. It reports only a constant
        target, and a softmax regressed on bootstrapped ones.
    """,
    remedies=(
        "Leave the output layer of a regression or a value network without an activation.",
        "Or scale the targets into the range, and scale the predictions back where they are used.",
    ),
    example="""
          import keras
          import tensorflow as tf

        - values = keras.layers.Dense(2, activation="softmax")
        + values = keras.layers.Dense(2)
          state, following, reward = tf.ones((8, 4)), tf.zeros((8, 4)), tf.ones(8)

          target = reward + 0.99 * tf.reduce_max(values(following), axis=1)
          with tf.GradientTape() as tape:
              loss = tf.reduce_mean(tf.square(target - values(state)[:, 0]))
          gradients = tape.gradient(loss, values.trainable_weights)
          keras.optimizers.SGD().apply(gradients, values.trainable_weights)
    """,
)

RULE = Rule(
    name="unreachable-target",
    summary="A bounded output is regressed on targets outside its range.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)
