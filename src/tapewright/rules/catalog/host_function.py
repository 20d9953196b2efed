from tapewright.analysis import Fault
from tapewright.rules.guide import TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    function = wording.operand(fault.place)
    return Words(
        f"{wording.stops}: it cannot see into NumPy code",
        f"write `{function}` in {wording.phrases.framework} operations and call it directly, "
        "or give it a custom gradient.",
    )


FOR_TENSORFLOW = Guide(
    explanation="""
        `tf.numpy_function` lets a graph call NumPy, but has no gradient. `tf.py_function` differentiates
        the TensorFlow operations in its body, and gives zeros when the body works in NumPy.
    """,
    remedies=(
        "Write the function with TensorFlow operations.",
        "If it must stay in NumPy, supply its derivative with `tf.custom_gradient`.",
    ),
    example="""
        - import numpy as np
          import tensorflow as tf

          phase = tf.Variable([0.1, 0.4])

          with tf.GradientTape() as tape:
        -     wave = tf.numpy_function(np.sin, [2.0 * phase], tf.float32)
        +     wave = tf.sin(2.0 * phase)
              loss = tf.reduce_sum(tf.square(wave))
          print(tape.gradient(loss, phase))
    """,
)

RULE = Rule(
    name="host-function",
    summary="A value passes through NumPy code wrapped as a TensorFlow operation.",
    guides={TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
