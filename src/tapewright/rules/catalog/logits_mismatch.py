from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.lines import Lines
from tapewright.analysis.logits import Mismatch, mismatches
from tapewright.analysis.ranges import function_of
from tapewright.graph.facts.logits import Taker
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words

_ACTIVATIONS = ("softmax", "sigmoid")
_NOUNS = {Taker.ACTIVATION: "activation", Taker.DRAW: "draw", Taker.DISTRIBUTION: "distribution"}


@dataclass(kw_only=True)
class Mistaken(Fault):
    mismatch: Mismatch


def find(flow: Flow) -> Iterator[Mistaken]:
    for found in mismatches(flow):
        intake, maker = found.intake, found.maker
        place = intake.place if intake.is_written or maker is None else Lines(flow.call).built(maker)
        if intake.has_no_setting and maker and function_of(maker) in _ACTIVATIONS:
            place = Lines(flow.call).ran(maker)
        yield Mistaken(RULE.name, "silent", place, [], mismatch=found)


def describe(fault: Mistaken, wording: Wording) -> Words:
    intake = fault.mismatch.intake
    if intake.wants_logarithms:
        words = _of_no_logarithms(fault, wording)
    else:
        words = _of_probabilities(fault, wording) if intake.wants_logits else _of_logits(fault, wording)
    return words._replace(level="error" if fault.mismatch.is_sure else "warning")


def _of_no_logarithms(fault: Mistaken, wording: Wording) -> Words:
    intake, maker = fault.mismatch.intake, fault.mismatch.maker
    assert maker
    assert intake.result
    loss = f"`{intake.result.function}`"
    if function_of(maker) in _ACTIVATIONS:
        return Words(
            f"this gives probabilities, and {loss} expects their logarithms",
            f"use `{'log_softmax' if function_of(maker) == 'softmax' else 'logsigmoid'}` in its place.",
            [(intake.place, "the loss is computed here")],
            headline="probabilities are taken for log-probabilities",
            outcome="so the worse a prediction is, the less gradient it gets",
        )
    other = ", or use `cross_entropy`" * (intake.result.function == "nll_loss")
    return Words(
        f"{loss} expects log-probabilities, and gets values that nothing has normalised",
        f"take `log_softmax` of them first{other}.",
        [(wording.lines.built(maker), "they are made here")],
        headline="logits are taken for log-probabilities",
        outcome="so the loss has no minimum: it falls for as long as the outputs grow",
    )


def _of_probabilities(fault: Mistaken, wording: Wording) -> Words:
    intake, maker = fault.mismatch.intake, fault.mismatch.maker
    taker = _NOUNS.get(intake.taker, "loss")
    got = f"the output of a {function_of(maker)}" if maker else "shares that sum to 1"
    if intake.taker is Taker.DRAW:
        outcome = "so what this trains is not what is drawn: the draws stay nearly even, however sure it is"
    else:
        outcome = "so the model cannot become sure: logits between 0 and 1 give odds of 2.7 to 1 at most"
    label = f"this {taker} expects logits, and gets {got}"
    story = wording.lines.built(maker) if maker else None, "the probabilities are made here"
    if intake.has_no_setting:
        story = intake.place, "the loss applies its own activation here"
    is_at_taker = intake.is_written and not intake.has_no_setting
    return Words(
        label if is_at_taker else "this gives probabilities, and the loss expects logits",
        f"{wording.phrases.for_probabilities[intake.taker]}.",
        [story],
        headline="probabilities are taken for logits",
        outcome=outcome,
    )


def _of_logits(fault: Mistaken, wording: Wording) -> Words:
    intake, maker, seen, _ = fault.mismatch
    taker = _NOUNS.get(intake.taker, "loss")
    got = f"values from {seen.low:.3g} to {seen.high:.3g}" if seen else "values that may be negative"
    if intake.is_written:
        label = f"this {taker} expects probabilities, and gets {got}"
        story = (
            wording.lines.built(maker) if maker else None,
            "they are made here, with no softmax or sigmoid",
        )
    else:
        label = f"this gives {got}, and the loss expects probabilities"
        story = intake.place, "the loss is computed here"
    is_loss = intake.taker is not Taker.DISTRIBUTION
    return Words(
        label,
        f"{wording.phrases.for_logits[intake.taker]}.",
        [story],
        headline="logits are taken for probabilities",
        outcome="so outputs outside 0 to 1 are clipped, and their gradient is lost"
        if is_loss
        else "so the distribution that this trains is not a valid one",
    )


FOR_PYTORCH = Guide(
    explanation="""
        `cross_entropy` applies a softmax itself, and `binary_cross_entropy_with_logits` a sigmoid. Given
        probabilities, they see logits between 0 and 1, so the loss has a high floor and the model cannot
        become sure. `nll_loss` and `kl_div` apply nothing, and expect log-probabilities. None of them raises
        an error.

        The rule knows these functions, their modules, a second softmax, and `logits=` and `probs=` of
        `Categorical` and `Bernoulli`. A distribution that only chooses actions is reported with the gradient
        call that trains the same weights.

        Log-probabilities are good logits, so `log_softmax` before `cross_entropy` is no fault. Probabilities
        that are scaled up are not reported. It is a warning for a second activation, and for `nll_loss`,
        which some programs use to pick one entry of each row. Probabilities that are computed by hand, from
        `exp` and a sum, are not recognised.
    """,
    remedies=(
        "Leave the last layer without an activation, and apply one only where probabilities are needed.",
        "Give `nll_loss` and `kl_div` the result of `log_softmax`.",
        "Name the argument of a distribution: its first one is `probs`.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(4, 3)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

        - scores = model(torch.randn(2, 4)).softmax(dim=1)
        + scores = model(torch.randn(2, 4))
          loss = torch.nn.functional.cross_entropy(scores, torch.tensor([0, 2]))
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        A function that takes logits applies a softmax or a sigmoid itself. Given probabilities, it sees
        logits between 0 and 1: the loss has a high floor, and `tf.random.categorical` draws almost evenly.
        A loss that takes probabilities clips whatever lies outside 0 to 1, and those outputs get no gradient.
        Neither raises an error.

        The rule knows `tf.nn.*_with_logits`, Keras's cross-entropies, a second softmax, the categorical draws
        of TensorFlow and Keras, and `logits=` and `probs=` in TensorFlow Probability. A draw outside any tape
        is reported with the gradient call that trains the same weights.

        Log-probabilities are good logits, and so is a sum that attention has weighted. Probabilities that are
        scaled up are not reported. Nor is `from_logits=True` straight after Keras's own softmax or sigmoid,
        since Keras then takes the logits from behind the activation.

        It is a warning for a second activation, and wherever the source or the values show only half of the
        evidence. Probabilities that are computed by hand, from `exp` and a sum, are not recognised.
    """,
    remedies=(
        "Leave the last layer without an activation, and use a loss with `from_logits=True`.",
        "Where the probabilities are needed too, pass `tf.math.log(probabilities)` as the logits.",
        "Name the argument of a distribution: its first one is `logits`.",
    ),
    example="""
          import keras
          import tensorflow as tf

        - layer = keras.layers.Dense(3, activation="softmax")
        + layer = keras.layers.Dense(3)

          with tf.GradientTape() as tape:
              scores = layer(tf.ones((2, 4)))
              loss = tf.nn.sparse_softmax_cross_entropy_with_logits([0, 2], scores)
          gradients = tape.gradient(loss, layer.trainable_weights)
          keras.optimizers.SGD().apply(gradients, layer.trainable_weights)
    """,
)

RULE = Rule(
    name="logits-mismatch",
    summary="Probabilities are given where logits are expected, or the reverse.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
)
