from tapewright.analysis import Fault
from tapewright.graph import Node, Op
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Step, Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    lines, phrases = wording.lines, wording.phrases
    if lines.block is None:
        help = "compute this in the forward pass, for instance in the layer's `call`."
    elif lines.is_beside_block(fault.place):
        help = f"move this, and what the loss needs of its result, {phrases.recorded}."
    else:
        help = f"compute this {phrases.recorded} on every step, and use that result."
    used = (edge.head.place for edge in fault.way if edge.head.recorded and edge.head.is_operation)
    story: list[Step] = [
        (lines.block, "only what runs in this block is recorded"),
        (next(used, None), "here its result is a constant"),
    ]
    return Words(_when(fault.way[0].head, wording), help, story)


def _when(node: Node, wording: Wording) -> str:
    scope, recorder = wording.call.scope, wording.phrases.recorder
    if node.op is Op.GRADIENT:
        return f"this gradient is taken outside the {recorder} that has to differentiate it"
    if scope and scope.span and node.time > scope.span[1]:
        return f"this runs after the {recorder} has closed"
    if scope and scope.span and node.time > scope.span[0]:
        return f"this runs while the {recorder} is not recording"
    return f"this runs before the {recorder} opens"


RULE = Rule(
    name="outside-tape",
    summary="Part of the loss is computed while the tape is not recording.",
    explanation="""
        A tape knows only what ran inside its `with` block. A forward pass made before the block, or a mean
        or slice taken after it, is missing from the record, and the path from the variables to the loss has
        a gap.

        The work may be far from the tape: log-probabilities stored during a rollout, or a tensor derived
        from a weight once, in `build` or `__init__`.
    """,
    remedies=(
        "Move the statement into the `with` block.",
        "Store observations and actions during a rollout, and run the model on them again under the tape.",
        "In a layer, derive tensors from weights in `call`.",
    ),
    example="""
          import tensorflow as tf

          slope = tf.Variable(2.0)
          xs = tf.constant([1.0, 2.0, 3.0])

        - fitted = slope * xs
          with tf.GradientTape() as tape:
        +     fitted = slope * xs
              loss = tf.reduce_mean(tf.square(fitted - 3.0 * xs))
          print(tape.gradient(loss, slope))
    """,
    describe=describe,
)
