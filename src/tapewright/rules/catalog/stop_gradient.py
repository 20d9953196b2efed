from tapewright.analysis import Cause, Fault
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    if fault.cause is Cause.IDLE_PASS:
        help = "stop the earlier value and not the fresh one: the two may have changed places."
        return Words("the fresh forward pass is stopped here", help, [wording.earlier_value(fault)])
    return wording.phrases.causes.stopped(fault, wording)


FOR_PYTORCH = Guide(
    summary="`.detach()` or `.data` leaves parameters that are being trained with no gradient.",
    explanation="""
        `.detach()` and `.data` give a tensor's value without its history. That is usually meant, as for a
        target or for the fake batch that a discriminator sees, and draws no finding. It is an error when
        it blocks every path to the parameters of an optimizer.

        It is a warning when only some of an optimizer's parameters never get a gradient, or when a term
        of the loss is detached as a whole and so trains nothing.
    """,
    remedies=(
        "Detach the target, not the prediction.",
        "To hold part of a model fixed, call `requires_grad_(False)` on it, or leave its parameters out "
        "of the optimizer.",
        "Detach the copy that is logged, and add the original to the loss.",
    ),
    example="""
          import torch

          critic = torch.nn.Linear(4, 1)
          optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)
          states, following = torch.randn(8, 4), torch.randn(8, 4)

          targets = 1.0 + 0.9 * critic(following).detach()
        - loss = (critic(states).detach() - targets).square().mean()
        + loss = (critic(states) - targets).square().mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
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
)

RULE = Rule(
    name="stop-gradient",
    summary="A deliberate stop leaves weights that are being trained with no gradient.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
