import ast

from tapewright.analysis import Fault
from tapewright.rules import escapes
from tapewright.rules.guide import TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    place, direct = fault.place, "`model(x)`"
    if isinstance(call := place.node, ast.Call) and isinstance(call.func, ast.Attribute) and call.args:
        direct = f"`{place.at(call.func.value).code}({place.at(call.args[0]).code})`"
    where = f", {wording.phrases.recorded}" if fault.way[0].head.recorded is False else ""
    help = escapes.help_for_shared_helper(fault, direct) or f"call the model itself{where}: {direct}."
    label = f"{wording.stops}: this runs apart from it and returns NumPy values"
    return Words(label, help, escapes.way_back(fault))


FOR_TENSORFLOW = Guide(
    explanation="""
        `predict` and `predict_on_batch` are for inference. They run the model outside the tape and return
        NumPy arrays, so nothing computed from the result has a gradient with respect to the model or its
        input.

        `predict` is fine for choosing actions and for targets.
    """,
    remedies=(
        "Call the model: `model(inputs)`. Pass `training=True` if dropout and batch normalisation should "
        "act as in training.",
    ),
    example="""
          import keras
          import tensorflow as tf

          policy = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
          states = tf.random.normal((8, 4))

          with tf.GradientTape() as tape:
        -     logits = policy.predict(states, verbose=0)
        +     logits = policy(states)
              loss = -tf.reduce_mean(tf.nn.log_softmax(logits)[:, 0])
          print(tape.gradient(loss, policy.trainable_weights))
    """,
)

RULE = Rule(
    name="predict",
    summary="The loss is computed from `predict`, which returns a NumPy array.",
    guides={TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
