from tapewright.analysis import Fault
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    return wording.phrases.causes.copied(fault, wording)


FOR_PYTORCH = Guide(
    summary="A value reaches the loss only as a copy in a new tensor or a parameter.",
    explanation="""
        A leaf is where gradients end. `torch.tensor(t)`, `torch.tensor([a, b])`, `nn.Parameter(t)` and a
        write to a parameter's `.data` all store the numbers and forget where they came from, so the
        gradient stops at the copy.

        `loss.requires_grad_()` does the same to a loss that was cut earlier. It ends the error "does not
        require grad" by making the loss a leaf of its own, and no parameter gets a gradient.
    """,
    remedies=(
        "Use the tensor itself, and join several with `torch.stack` or `torch.cat`.",
        "To run a module on computed weights, pass them to `torch.func.functional_call`, or to the "
        "function behind the module, such as `F.linear`.",
        "Remove `requires_grad_()` from a loss, and mend the cut before it.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 1)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

          errors = model(torch.randn(8, 3)) - 1.0
          terms = [errors.square().mean(), errors.abs().mean()]
        - loss = torch.tensor(terms).sum()
        + loss = torch.stack(terms).sum()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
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
)

RULE = Rule(
    name="variable-copy",
    summary="A value reaches the loss only as a copy that has lost its history.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
