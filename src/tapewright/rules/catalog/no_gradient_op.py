from tapewright.analysis import Cause, Fault
from tapewright.graph import Op
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words, operation


def describe(fault: Fault, wording: Wording) -> Words:
    stand_ins = wording.phrases.stand_ins
    if fault.cause is Cause.ONLY_BRANCHES or any(edge.head.op is Op.CONDITION for edge in fault.way):
        return Words(f"{wording.stops}: this comparison only chooses a branch", f"{stand_ins[Op.CONDITION]}.")
    stand_in = stand_ins.get(fault.way[0].head.op, "use a differentiable operation in its place")
    if fault.cause is Cause.DRAW:
        headline = "the loss does not reach the network that this is drawn from"
        outcome = "so that network learns only from the other terms"
        label = f"{wording.stops}: a plain draw has no gradient"
        return Words(label, f"{stand_in}.", headline=headline, outcome=outcome)
    what = f"an index from {operation(fault)}" if fault.way[0].head.op is Op.MAX else operation(fault)
    return Words(f"{wording.stops}: {what} has no gradient", f"{stand_in}.")


FOR_PYTORCH = Guide(
    summary="An operation that has no gradient lies between the parameters and the loss.",
    explanation="""
        `argmax`, `argsort`, comparisons and `multinomial` give whole numbers or Booleans, for which
        autograd defines no gradient. A distribution's `sample()` has none either, even where it is
        continuous: `rsample()` is the draw that can be differentiated.

        They are fine for labels, masks, indices and metrics, and so is a sample whose `log_prob` is
        trained. A loss made of them alone, such as a count of mistakes, cannot be minimised by gradient
        descent.

        `run` also warns of a continuous sample that a network turns into the loss, while only other terms
        train what it was drawn from, as a VAE's divergence or an actor's entropy does.
    """,
    remedies=(
        "Train on a smooth stand-in, and keep the hard version as a metric: `softmax` for `argmax`, "
        "`sigmoid` for a threshold, cross-entropy for an error count.",
        "Keep the hard value and borrow a smooth gradient: `soft + (hard - soft).detach()`.",
        "Draw with `rsample()`. For a discrete action, weight its `log_prob` by the return, or use "
        "`F.gumbel_softmax`.",
    ),
    example="""
          import torch

          actor = torch.nn.Linear(4, 1)
          optimizer = torch.optim.SGD(actor.parameters(), lr=0.1)

          policy = torch.distributions.Normal(actor(torch.randn(8, 4)), 0.1)
        - actions = policy.sample()
        + actions = policy.rsample()
          loss = (actions - 0.5).square().mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    summary="An operation that has no gradient lies between the variables and the loss.",
    explanation="""
        `argmax`, `round`, `floor`, `ceil`, `//`, comparisons, histograms and discrete samples are step
        functions: a small change of the input changes nothing. TensorFlow defines no gradient for them.

        They are fine for labels, masks, indices and metrics. A loss made of them alone, such as a count of
        mistakes, cannot be minimised by gradient descent.
    """,
    remedies=(
        "Train on a smooth stand-in, and keep the hard version as a metric: `softmax` for `argmax`, "
        "`sigmoid` for a threshold, cross-entropy for an error count.",
        "Keep the hard value and borrow a smooth gradient: `soft + tf.stop_gradient(hard - soft)`.",
        "For a sampled action, weight its log-probability by the return, or sample with Gumbel-softmax.",
    ),
    example="""
          import tensorflow as tf

          weights = tf.Variable([0.5, -0.3])
          labels = tf.constant([1.0, 1.0])

          with tf.GradientTape() as tape:
        -     guesses = tf.round(tf.sigmoid(weights))
        +     guesses = tf.sigmoid(weights)
              loss = tf.reduce_sum(tf.square(guesses - labels))
          print(tape.gradient(loss, weights))
    """,
)

RULE = Rule(
    name="no-gradient-op",
    summary="An operation that has no gradient lies between the weights and the loss.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
)
