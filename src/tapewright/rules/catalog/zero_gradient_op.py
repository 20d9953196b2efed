from tapewright.analysis import Cause, Fault
from tapewright.graph import Op
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words, operation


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
            help = f"if one side is a target, wrap it in {phrases.stop}; otherwise check that the two differ."
            return Words("the gradients of these two values seem to cancel", help)
        case Cause.FLAT:
            state = "is" if fault.way[0].cut else "seems to be"
            help = (
                "bring its input into the range where it has a slope, or use a smooth function in its place."
            )
            if fault.way[0].head.function in ("sigmoid", "tanh"):
                help = "bring its input near zero: scale the data, or start from smaller weights."
            return Words(f"{operation(fault)} {state} flat for every value that reaches it", help)
    help = f"use a smooth function such as {phrases.smooth_function}, or {phrases.straight_through}."
    return Words(f"the gradient of {operation(fault)} is zero everywhere", help)


RULE = Rule(
    name="zero-gradient-op",
    summary="An operation makes the gradient zero, whatever its input.",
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
    describe=describe,
)
