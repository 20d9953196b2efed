from tapewright.analysis import Cause, Fault
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    unused = wording.names(fault.sources)
    unseen = next((node for node in wording.flow.gets_gradient if node.unknown), None)
    if fault.cause is Cause.NEVER_USED and unseen and wording.call.implies_sources:
        help = "if this is used in the forward pass, run once without compiling it, to see where it is cut."
        story = [(unseen.place, "the inside of this was not followed, and may cut it")]
        return Words(f"no gradient reaches {unused}", help, story)
    if fault.cause is Cause.NEVER_USED and fault.place == wording.call.place:  # it was made unseen
        help = f"use it in the forward pass, or leave it out of {wording.listed}."
        return Words(f"{wording.target} never uses {unused}", help)
    if fault.cause is Cause.NEVER_USED:
        made = "what is made here" if wording.call.implies_sources else "it"
        help = f"use {made} in the forward pass, or leave it out of {wording.listed}."
        verb, pronoun = ("is", "it") if len(fault.sources) == 1 else ("are", "them")
        return Words(f"{unused} {verb} made here, and {wording.target} never uses {pronoun}", help)
    if fault.cause is Cause.IDLE_PASS:
        help = "compute the loss from this result, and not from the earlier value."
        return Words("this forward pass is recorded and never used", help, [wording.earlier_value(fault)])
    help = f"use it in the loss, or leave the {wording.variables} behind it out of {wording.listed}."
    return Words(f"this result never reaches {wording.target}", help)


FOR_PYTORCH = Guide(
    summary="An optimizer holds a parameter that the loss does not depend on.",
    explanation="""
        Nothing is cut here: there never was a path. A layer is built and not called, its result is
        overwritten or dropped, or a head has no loss. The optimizer passes over a parameter whose `.grad`
        is None, and says nothing.

        If the optimizer's other parameters are trained, this is a warning. `run` gives it when the
        program ends, since a later phase may yet use the layer.
    """,
    remedies=(
        "Call the layer and use its result, or give the head a loss.",
        "Remove the layer, or leave its parameters out of the optimizer.",
    ),
    example="""
          import torch

          scale = torch.nn.Parameter(torch.tensor(1.5))
          offset = torch.nn.Parameter(torch.tensor(0.5))
          optimizer = torch.optim.SGD([scale, offset], lr=0.1)
          readings = torch.tensor([0.0, 1.0, 2.0])

        - calibrated = scale * readings
        + calibrated = scale * readings + offset
          loss = (calibrated - 1.0).square().mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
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
)

RULE = Rule(
    name="unused-variable",
    summary="Weights are being trained, but the loss does not depend on them.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
