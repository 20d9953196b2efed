from collections.abc import Iterator

from tapewright.analysis import Fault, Flow
from tapewright.analysis.intent import discarded_clips
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


class LostClip(Fault):
    """The other faults of this rule are cuts."""


def find(flow: Flow) -> Iterator[Fault]:
    for clip in discarded_clips(flow.call.place):
        yield LostClip(RULE.name, "silent", clip, [])


def describe(fault: Fault, wording: Wording) -> Words:
    if isinstance(fault, LostClip):
        help = "keep the result, and hand that to the optimizer."
        if wording.call.implies_sources:  # the optimizer fetches the gradients itself
            help = "clip in place, with the form of this call whose name ends in `_`."
        return Words(
            "this returns the clipped gradient, and changes nothing in place",
            help,
            headline="the result of clipping is thrown away",
            level="warning",
            outcome="so these gradients stay as large as they are",
        )
    return Words(
        "this result is thrown away", f"{wording.phrases.keep_result}: this call changes nothing in place."
    )


FOR_PYTORCH = Guide(
    explanation="""
        `scatter`, `index_put` and `index_add` return a new tensor, and leave the old one as it was. Only
        their forms that end in `_` work in place. If the result is dropped, what was to be written never
        reaches the loss.

        The same holds for `clamp`: a bare `parameter.grad.clamp(-1, 1)` clips nothing, and draws a
        warning.
    """,
    remedies=(
        "Keep the result, or use the in-place form: `scatter_`, `clamp_`.",
        "Clip gradients with `torch.nn.utils.clip_grad_value_` or `clip_grad_norm_`.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 1)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

          loss = (model(torch.randn(8, 3)) - 10.0).square().mean()
          loss.backward()
          for parameter in model.parameters():
        -     parameter.grad.clamp(-1, 1)
        +     parameter.grad.clamp_(-1, 1)
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        `TensorArray.write`, `scatter` and `unstack` return a new array. Eager code also changes the old
        one, so a bare call seems to work. In a `tf.function` the write is lost, and the gradient with it.

        `tf.tensor_scatter_nd_update` never changes its argument either. Nor does `tf.clip_by_norm` or its
        kin: a clipped gradient that nothing reads draws a warning.
    """,
    remedies=(
        "Keep the result: `array = array.write(index, value)`.",
        "Let the optimizer clip, with `clipnorm`.",
    ),
    example="""
          import tensorflow as tf

          decay = tf.Variable(0.9)


          @tf.function
          def decay_gradient():
              with tf.GradientTape() as tape:
                  levels = tf.TensorArray(tf.float32, size=3, element_shape=())
                  for day in range(3):
        -             levels.write(day, decay ** (day + 1))
        +             levels = levels.write(day, decay ** (day + 1))
                  loss = tf.reduce_sum(tf.square(levels.stack() - 0.5))
              return tape.gradient(loss, decay)


          print(decay_gradient())
    """,
)

RULE = Rule(
    name="discarded-result",
    summary="An operation returns its result, and the result is thrown away.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
)
