from tapewright.analysis import Fault
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    return Words(
        "this custom gradient gives None for an input that needs one",
        f"{wording.phrases.return_gradients}.",
    )


FOR_PYTORCH = Guide(
    summary="The `backward` of a `torch.autograd.Function` returns None for an input.",
    explanation="""
        A `Function`'s `backward` replaces autograd's own gradient. It returns one value for each argument of
        `forward`, in order, and a None there ends the path for that input and everything before it.

        None is right for an input that is only a setting, such as a step size.
    """,
    remedies=(
        "Return a gradient in that input's place. For a straight-through estimator it is the incoming "
        "gradient itself.",
        "Check that the returned values are in the order of the arguments.",
    ),
    example="""
          import torch


          class Snap(torch.autograd.Function):
              @staticmethod
              def forward(ctx, signal, step):
                  return (signal / step).round() * step

              @staticmethod
              def backward(ctx, incoming):
        -         return None, None
        +         return incoming, None


          levels = torch.nn.Parameter(torch.tensor([0.3, 0.8]))
          optimizer = torch.optim.SGD([levels], lr=0.1)
          Snap.apply(levels, 0.25).square().sum().backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    summary="The backward function of a `tf.custom_gradient` returns None for an input.",
    explanation="""
        The backward function replaces TensorFlow's own gradient. It returns one value for each input, in
        order, and a None there ends the path for that input and everything before it.

        None is right for an input that is only a setting, such as a step size.
    """,
    remedies=(
        "Return a gradient in that input's place. For a straight-through estimator it is the upstream "
        "gradient itself.",
        "Check that the returned values are in the order of the inputs.",
    ),
    example="""
          import tensorflow as tf


          @tf.custom_gradient
          def snap(signal, step):
              def backward(upstream):
        -         return None, tf.reduce_sum(upstream)
        +         return upstream, None

              return tf.round(signal / step) * step, backward


          levels = tf.Variable([0.3, 0.8])
          with tf.GradientTape() as tape:
              loss = tf.reduce_sum(snap(levels, tf.constant(0.25)) ** 2)
          print(tape.gradient(loss, levels))
    """,
)

RULE = Rule(
    name="custom-gradient",
    summary="A hand-written backward function returns None for an input.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
