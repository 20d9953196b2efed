from tapewright.analysis import Cause, Fault
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    if fault.cause is Cause.WHOLE_NUMBERS:
        help = "give it a floating-point type, for instance by writing `3.0` for `3`."
        verb = "holds" if len(fault.sources) == 1 else "hold"
        return Words(f"{wording.names(fault.sources)} {verb} whole numbers, which have no gradient", help)
    return Words(
        f"{wording.stops}: whole numbers have no gradient",
        f"keep `{wording.operand(fault.place)}` in floating point, or {wording.phrases.straight_through}.",
    )


FOR_PYTORCH = Guide(
    summary="A value becomes an integer on its way to the loss.",
    explanation="""
        Only floating-point and complex tensors have gradients. `.long()`, `.int()`, `.bool()` and
        `.to(torch.uint8)` end the path, and `.float()` afterwards does not restore it.

        A cast from one floating-point type to another is fine.
    """,
    remedies=(
        "Keep the value in floating point, and cast the other operand to match it.",
        "If the forward pass must round, pass the gradient straight through: `x + (x.round() - x).detach()`.",
    ),
    example="""
          import torch

          gain = torch.nn.Parameter(torch.tensor(0.7))
          optimizer = torch.optim.SGD([gain], lr=0.001)
          pixels = torch.tensor([40.0, 120.0, 200.0])

        - image = (gain * pixels).to(torch.uint8)
        + image = gain * pixels
          loss = (image.float() - pixels).abs().mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        Only floating-point and complex tensors have gradients. A cast to an integer or Boolean type ends
        the path, and casting back does not restore it. For the same reason an integer source always gets
        None.

        A cast from one floating-point type to another is fine.
    """,
    remedies=(
        "Keep the value in floating point, and cast the other operand to match it.",
        "Give an integer source a floating-point value: `tf.Variable(3.0)`.",
        "If the forward pass must round, pass the gradient straight through: `x + "
        "tf.stop_gradient(tf.round(x) - x)`.",
    ),
    example="""
          import tensorflow as tf

          gain = tf.Variable(0.7)
          pixels = tf.constant([40.0, 120.0, 200.0])

          with tf.GradientTape() as tape:
        -     image = tf.cast(gain * pixels, tf.uint8)
        +     image = gain * pixels
              loss = tf.reduce_mean(tf.abs(tf.cast(image, tf.float32) - pixels))
          print(tape.gradient(loss, gain))
    """,
)

RULE = Rule(
    name="integer-cast",
    summary="A value becomes an integer on its way to the loss, or a source is one.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
