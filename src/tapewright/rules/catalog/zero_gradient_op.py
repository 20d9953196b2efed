from tapewright.analysis import Cause, Fault
from tapewright.graph import Op
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words, operation
from tapewright.source.places import callee_name


def describe(fault: Fault, wording: Wording) -> Words:
    phrases = wording.phrases
    match fault.cause:
        case Cause.LONE_UNIT if fault.way[0].head.op is Op.SUBTRACT:
            return Words(
                "this normalises one unit, so its result is always the same", "leave this layer out."
            )
        case Cause.LONE_UNIT:
            return Words("a softmax over one unit is always 1", f"{phrases.lone_unit}.")
        case Cause.CANCELS:
            help = f"if one side is a target, {phrases.use_stop}; otherwise check that the two differ."
            return Words("the gradients of these two values seem to cancel", help)
        case Cause.FLAT:
            state = "is" if fault.way[0].cut else "seems to be"
            help = (
                "bring its input into the range where it has a slope, or use a smooth function in its place."
            )
            if fault.way[0].head.function in ("sigmoid", "tanh"):
                help = "bring its input near zero: scale the data, or start from smaller weights."
            return Words(f"{operation(fault)} {state} flat for every value that reaches it", help)
    smooth = f"use a smooth function such as {phrases.smooth_function}, or {phrases.straight_through}"
    stand_in = phrases.flat_stand_ins.get(callee_name(fault.place.node) or "", smooth)
    return Words(f"the gradient of {operation(fault)} is zero everywhere", f"{stand_in}.")


FOR_PYTORCH = Guide(
    explanation="""
        Some operations have a gradient that exists and is zero: `round`, `floor`, `ceil`, `sign`, the
        draws of `torch.bernoulli` and `torch.normal`, a softmax over one entry (which is always 1), a
        `clamp` whose input is wholly out of range. The result has a `grad_fn`, nothing raises an error,
        and nothing learns.

        A ReLU that is dead on one batch is not this fault.
    """,
    remedies=(
        "Check the `dim` of a softmax. End a one-unit output in `sigmoid` for a probability, or in no "
        "activation for a value.",
        "Replace `sign` or a hard `clamp` with `tanh`, or pass the gradient straight through: `x + "
        "(x.round() - x).detach()`.",
        "Draw from a normal distribution as `mean + std * torch.randn_like(mean)`.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(2, 1)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

          risk = torch.sigmoid(model(torch.randn(6, 2)))
        - loss = (risk.round() - 0.25).square().mean()
        + loss = (risk - 0.25).square().mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        Some operations have a gradient that exists and is zero: `sign`, a softmax over one unit (which is
        always 1), a clip whose input is wholly out of range. Nothing raises an error, and nothing learns.

        A ReLU that is dead on one batch is not this fault.
    """,
    remedies=(
        "End a one-unit output in `sigmoid` for a probability, or in no activation for a value.",
        "Replace `sign` or a hard clip with `tanh`, or pass the gradient straight through.",
    ),
    example="""
          import keras
          import tensorflow as tf

        - head = keras.layers.Dense(1, activation="softmax")
        + head = keras.layers.Dense(1, activation="sigmoid")

          with tf.GradientTape() as tape:
              risk = head(tf.random.normal((6, 2)))
              loss = tf.reduce_mean(tf.square(risk - 0.25))
          print(tape.gradient(loss, head.trainable_weights))
    """,
)

RULE = Rule(
    name="zero-gradient-op",
    summary="An operation makes the gradient zero, whatever its input.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
