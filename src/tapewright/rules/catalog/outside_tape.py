from tapewright.analysis import Fault
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    words = wording.phrases.causes.unrecorded(fault, wording)
    used = (edge.head.place for edge in fault.way if edge.head.recorded and edge.head.is_operation)
    return words._replace(story=[*words.story, (next(used, None), "here its result is a constant")])


FOR_PYTORCH = Guide(
    summary="Part of the loss is computed with gradients switched off.",
    explanation="""
        Under `torch.no_grad()` or `torch.inference_mode()`, autograd keeps no graph, so a result has no
        way back to the parameters. The switch may be far from the loss: a decorator on a method that
        serves both acting and learning, or a `set_grad_enabled(False)` that is never undone.

        Two calls switch gradients off unasked. `torch.autograd.grad` returns constants unless it gets
        `create_graph=True`, so a gradient penalty or a physics loss trains nothing. A checkpoint with
        `use_reentrant=True` gives its parameters no gradient if none of its inputs requires one.

        Targets, rollouts and evaluation belong under `no_grad`, and draw no finding.
    """,
    remedies=(
        "Move the forward pass out of the `with` block, or take the decorator off.",
        "Store observations and actions during a rollout, and run the model on them again for the loss.",
        "Pass `create_graph=True` to `torch.autograd.grad`, and `use_reentrant=False` to `checkpoint`.",
    ),
    example="""
          import torch

          critic = torch.nn.Linear(4, 1)
          optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)
          states, following = torch.randn(8, 4), torch.randn(8, 4)

          with torch.no_grad():
              targets = 1.0 + 0.9 * critic(following)
        -     values = critic(states)
        + values = critic(states)
          loss = (values - targets).square().mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    summary="Part of the loss is computed while the tape is not recording.",
    explanation="""
        A tape knows only what ran inside its `with` block. A forward pass made before the block, or a mean
        or slice taken after it, is missing from the record, and the path from the variables to the loss has
        a gap.

        The work may be far from the tape: log-probabilities stored during a rollout, or a tensor derived
        from a weight once, in `build` or `__init__`.
    """,
    remedies=(
        "Move the statement into the `with` block.",
        "Store observations and actions during a rollout, and run the model on them again under the tape.",
        "In a layer, derive tensors from weights in `call`.",
    ),
    example="""
          import tensorflow as tf

          slope = tf.Variable(2.0)
          xs = tf.constant([1.0, 2.0, 3.0])

        - fitted = slope * xs
          with tf.GradientTape() as tape:
        +     fitted = slope * xs
              loss = tf.reduce_mean(tf.square(fitted - 3.0 * xs))
          print(tape.gradient(loss, slope))
    """,
)

RULE = Rule(
    name="outside-tape",
    summary="Part of the loss is computed while gradients are not being recorded.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
