from tapewright.analysis import Fault
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    return wording.phrases.causes.unwatched(fault, wording)


FOR_PYTORCH = Guide(
    summary="A tensor that is to be trained is frozen, does not require grad, or is no leaf.",
    explanation="""
        `backward` fills the `.grad` of the leaves that had `requires_grad` on during the forward pass,
        and of no other tensor. A frozen parameter gets nothing, and neither does an input whose
        `requires_grad_()` came after its use.

        Any operation on a leaf gives a tensor that is no leaf. After `w = torch.randn(3,
        requires_grad=True) * 0.1`, `w = w.to(device)` or `w = w - rate * w.grad`, `w.grad` stays None.

        Frozen parameters draw no finding while their optimizer has others to train.
    """,
    remedies=(
        "Call `requires_grad_()` last, after any scaling or move to a device, and before the forward pass.",
        "Update a leaf in place, under `torch.no_grad()`: `w -= rate * w.grad`.",
        "To read the gradient of a tensor that is no leaf, call `retain_grad()` on it.",
    ),
    example="""
          import torch

        - weights = torch.randn(3, requires_grad=True) * 0.1
        + weights = (torch.randn(3) * 0.1).requires_grad_()

          loss = (weights - 1.0).square().sum()
          loss.backward()
          print(weights.grad)
    """,
)

FOR_TENSORFLOW = Guide(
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
)

RULE = Rule(
    name="unwatched",
    summary="A gradient is wanted for a tensor that was not being followed.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
