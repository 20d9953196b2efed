from tapewright.analysis import Cause, Fault
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    unused = wording.names(fault.sources)
    if fault.cause is Cause.NEVER_USED:
        help = "use it in the forward pass, or leave it out of the sources."
        return Words(f"{unused} is made here, and {wording.target} never uses it", help)
    if fault.cause is Cause.IDLE_PASS:
        help = "compute the loss from this result, and not from the earlier value."
        return Words("this forward pass is recorded and never used", help, [wording.earlier_value(fault)])
    help = "use it in the loss, or leave the variables behind it out of the sources."
    return Words(f"this result never reaches {wording.target}", help)


RULE = Rule(
    name="unused-variable",
    summary="A variable is being trained, but the loss does not depend on it.",
    explanation="""
        Nothing is cut here: there never was a path. A layer's result is overwritten or dropped, a weight is
        made and not used, or an output has no loss.

        If the program filters the None out and the other sources have gradients, this is taken as meant.
    """,
    remedies=(
        "Use the result, or give the output a loss.",
        "Remove the layer, or leave its variables out of the sources.",
    ),
    example="""
          import tensorflow as tf

          scale = tf.Variable(1.5)
          offset = tf.Variable(0.5)
          readings = tf.constant([0.0, 1.0, 2.0])

          with tf.GradientTape() as tape:
        -     calibrated = scale * readings
        +     calibrated = scale * readings + offset
              loss = tf.reduce_mean(tf.square(calibrated - 1.0))
          print(tape.gradient(loss, [scale, offset]))
    """,
    describe=describe,
)
