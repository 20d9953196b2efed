from tapewright.analysis import Cause, Fault
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    if fault.cause is Cause.IDLE_PASS:
        help = "stop the earlier value and not the fresh one: the two may have changed places."
        return Words("the fresh forward pass is stopped here", help, [wording.earlier_value(fault)])
    return Words(
        "this stops the only gradient that these variables get",
        "remove the stop. If they are meant to stay fixed, freeze them or leave them out of the sources.",
    )


RULE = Rule(
    name="stop-gradient",
    summary="`stop_gradient` leaves a variable that is being trained with no gradient.",
    explanation="""
        `tf.stop_gradient` is usually meant, and draws no finding. It is a fault when it blocks every path
        to a source whose gradient is then asked for.
    """,
    remedies=(
        "Stop the gradient of the target, not that of the prediction.",
        "To hold part of a model fixed, set `trainable = False` on it, or leave its variables out of the "
        "sources.",
    ),
    example="""
          import tensorflow as tf

          value = tf.Variable(0.2)
          reward = tf.constant(1.0)

          with tf.GradientTape() as tape:
              target = tf.stop_gradient(reward + 0.9 * value)
        -     loss = tf.square(target - tf.stop_gradient(value))
        +     loss = tf.square(target - value)
          print(tape.gradient(loss, value))
    """,
    describe=describe,
)
