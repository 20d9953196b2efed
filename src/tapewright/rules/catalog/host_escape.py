from tapewright.analysis import Cause, Fault
from tapewright.rules import escapes
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    place, phrases = fault.place, wording.phrases
    if fault.cause is Cause.NEXT_CUT:
        return Words(
            "this NumPy call would cut it again", f"replace it with {phrases.framework} operations as well."
        )
    tensor, help = wording.operand(place), phrases.causes.keep_tensor(place)
    if fault.way[0].head.recorded is False:
        use = f"compute `{tensor}` again {phrases.recorded}, and use that"
        if _is_amid_recording(fault):
            use = f"use `{tensor}` itself, and {phrases.framework} operations from here to the loss"
        help = f"{use}. The copy made here is only data."
    help = escapes.help_for_shared_helper(fault, f"`{tensor}`") or help
    return Words(f"{wording.stops}: this value leaves {phrases.framework}", help, escapes.way_back(fault))


def _is_amid_recording(fault: Fault) -> bool:
    """An escape before the loss's first live operation counts as unrecorded, even with recording on."""
    escape, *rest = fault.way
    goes_on = any(edge.head.recorded and edge.head.is_operation for edge in rest)
    return bool(escape.tail.recorded) and not escape.head.paused_at and goes_on


FOR_PYTORCH = Guide(
    summary="A value leaves PyTorch for NumPy or Python on its way to the loss.",
    explanation="""
        Autograd follows PyTorch operations and nothing else. `.item()`, `.tolist()`, `.numpy()`, `float()`
        and the functions of `math` all copy the numbers out. When the result comes back, it is a new tensor
        with no history.

        If every path to the loss goes this way, `backward` raises "does not require grad". Putting
        `requires_grad=True` on the new tensor ends the error and trains nothing. If only one term goes this
        way, training goes on and that term has no effect. Values that are logged, acted on or used as a
        target may leave freely.
    """,
    remedies=(
        "Keep the tensor, and use PyTorch's equal of each NumPy or `math` call: `torch.mean`, `torch.log`, "
        "`torch.stack`.",
        "Where one helper serves both acting and learning, return the tensor and call `.item()` in the "
        "callers that need a number.",
        "If the work must stay in NumPy, supply its derivative in a `torch.autograd.Function`.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 1)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

          errors = model(torch.randn(8, 3)) - 1.0
        - loss = torch.tensor(errors.square().mean().item(), requires_grad=True)
        + loss = errors.square().mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    summary="A value leaves TensorFlow for NumPy or Python on its way to the loss.",
    explanation="""
        A tape records TensorFlow operations and nothing else. `.numpy()`, `float()`, a NumPy or `math`
        function and assignment into an array all copy the numbers out. When the result comes back,
        TensorFlow sees a new constant with no history.

        If every path to the loss goes this way, the gradient is None. If only one term does, training goes
        on and that term has no effect. Values that are logged, acted on or used as a target may leave
        freely.
    """,
    remedies=(
        "Keep the tensor, and use the TensorFlow equal of each NumPy call: `tf.reduce_mean`, `tf.gather`, "
        "`tf.stack`.",
        "Where one helper serves both acting and learning, return the tensor and call `.numpy()` in the "
        "callers that need an array.",
    ),
    example="""
          import keras
          import numpy as np
          import tensorflow as tf

          model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
          features = np.ones((8, 3), "float32")

          with tf.GradientTape() as tape:
              errors = model(features) - 1.0
        -     loss = tf.constant(np.mean(errors.numpy() ** 2))
        +     loss = tf.reduce_mean(errors**2)
          print(tape.gradient(loss, model.trainable_weights))
    """,
)

RULE = Rule(
    name="host-escape",
    summary="A value leaves the framework for NumPy or Python on its way to the loss.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
