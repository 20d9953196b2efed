import ast

from tapewright.analysis import Cause, Fault, names
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    call, phrases = wording.call, wording.phrases
    written = names.as_written(call, fault.sources[0]) or call.sources_argument
    owner = call.place.node.func if isinstance(call.place.node, ast.Call) else None
    watch = phrases.watch.format(
        owner=call.place.at(owner.value).code
        if written and isinstance(owner, ast.Attribute)
        else phrases.recorder,
        source=written.code if written else "...",
    )
    if fault.cause is Cause.NOT_TRAINABLE:
        label = f"a {phrases.recorder} does not watch a variable that is not trainable"
        return Words(label, f"{phrases.make_trainable}, or {watch}.")
    if fault.cause is Cause.REBOUND:
        label = f"this gives a plain tensor, which a {phrases.recorder} does not watch"
        return Words(label, f"{phrases.keep_variable}.")
    label = f"this {phrases.recorder} does not watch {wording.names(fault.sources)} while it is used"
    return Words(label, f"{watch}.", [(fault.sources[0].watched_by, "this comes after the value was used")])


RULE = Rule(
    name="unwatched",
    summary="The tape was not watching a source when the source was used.",
    explanation="""
        A tape watches trainable variables by itself. It follows a plain tensor, or a variable made with
        `trainable=False`, only from the moment of `tape.watch`, and each of two nested tapes needs its own
        call.

        Arithmetic on a variable gives a plain tensor. After `w = w - rate * gradient` or `w =
        tf.Variable(...) * 0.1`, `w` is no longer a variable.
    """,
    remedies=(
        "Call `tape.watch(source)` first thing in the `with` block.",
        "Update a variable in place, with `assign_sub`, and scale its initial value inside "
        "`tf.Variable(...)`.",
    ),
    example="""
          import tensorflow as tf

          position = tf.constant([1.0, 2.0])

          with tf.GradientTape() as tape:
        +     tape.watch(position)
              energy = tf.reduce_sum(position**2)
          print(tape.gradient(energy, position))
    """,
    describe=describe,
)
