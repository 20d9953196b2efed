from tapewright.analysis import Fault
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words, operand


def describe(fault: Fault, wording: Wording) -> Words:
    label = f"{wording.stops}: a variable takes the value and not its history"
    return Words(label, f"{wording.phrases.avoid_copy(fault.place, operand(fault.place))}.")


RULE = Rule(
    name="variable-copy",
    summary="A value reaches the loss only as a copy held in a variable.",
    explanation="""
        A variable is where gradients end. `tf.Variable(value)`, `assign` and `set_weights` store the
        numbers and forget where they came from, so the gradient stops at the copy.

        A Keras metric does the same: it adds to its state variables and reads the result back from them.
    """,
    remedies=(
        "Use the tensor itself.",
        "To overwrite some elements, use `tf.where` or `tf.tensor_scatter_nd_update`, which return a new "
        "tensor.",
        "For a loss, use the class in `keras.losses` and not its namesake in `keras.metrics`.",
    ),
    example="""
          import keras
          import tensorflow as tf

          q_network = keras.Sequential([keras.Input((5,)), keras.layers.Dense(3)])

          with tf.GradientTape() as tape:
        -     values = tf.Variable(q_network(tf.ones((2, 5))))
        +     values = q_network(tf.ones((2, 5)))
              loss = tf.reduce_mean(tf.square(values - 1.0))
          print(tape.gradient(loss, q_network.trainable_weights))
    """,
    describe=describe,
)
