from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.axes import written
from tapewright.analysis.lines import Lines
from tapewright.analysis.mixing import Mix, Mixed, Mixing
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words

_ROW_BY_ROW = "reduce over the last axis only, and keep it: `axis=-1, keepdims=True`."
_WORDS = {
    Mix.SOFTMAX: (
        "a softmax runs over the batch axis",
        "",
        "normalise over each example's own axis, usually `axis=-1`.",
    ),
    Mix.CLASSES: (
        "a cross-entropy takes the examples of a batch for classes",
        "",
        "with one score for each example, use a binary cross-entropy that takes logits.",
    ),
    Mix.DENOMINATOR: (
        "a softmax is normalised over the whole batch",
        "each example is normalised by it here",
        _ROW_BY_ROW,
    ),
    Mix.LENGTH: (
        "vectors are divided by the length of the whole batch",
        "each example is scaled by it here",
        "take each example's own length: `axis=-1`, with `keepdims=True` for a sum or a norm.",
    ),
    Mix.CROSSED: (
        "each example's total is handed to a column, and not to its own row",
        "the totals are laid along the last axis here",
        "keep the axis that is reduced: `keepdims=True`.",
    ),
    Mix.DUELING: (
        "a dueling head centres its advantages over the whole batch",
        "it is taken from each example's advantages here",
        _ROW_BY_ROW,
    ),
    Mix.NEXT_VALUE: (
        "one next value serves the whole batch",
        "it goes into each example's target here",
        "reduce over the actions only: `axis=-1`.",
    ),
    Mix.LOG_PROBABILITY: (
        "one sum over the whole batch stands in for each example's own",
        "the total is combined with each example here",
        "sum over each example's own axis only: `axis=-1`.",
    ),
    Mix.PREDICTION: (
        "one sum over the whole batch stands in for each example's prediction",
        "the total is compared with each target here",
        "sum over each example's own axis only: `axis=-1`.",
    ),
    Mix.TERM: (
        "a term is summed over the whole batch, and added to each example's loss",
        "so here it counts once for every example",
        "sum over each example's own axis only: `axis=-1`.",
    ),
    Mix.WEIGHTED: (
        "a loss is reduced over the batch before it is weighted",
        "every weight multiplies that same number here",
        "keep one value for each example, weight those, and reduce over the batch last.",
    ),
}


@dataclass(kw_only=True)
class BatchMixing(Fault):
    mixed: Mixed


def describe(fault: BatchMixing, wording: Wording) -> Words:
    mix, _, shape, meets = fault.mixed
    headline, meeting, help = _WORDS[mix]
    for word, own in wording.phrases.keywords.items():
        help = help.replace(word, own)
    verb = "normalises" if mix in (Mix.SOFTMAX, Mix.CLASSES) else "reduces"
    label = f"this {verb} across the examples, the first axis of shape {written(shape)}"
    if mix is Mix.CROSSED:
        label = f"this drops an axis of shape {written(shape)}, whose two sizes happen to be equal"
    story = [(wording.lines.ran(meets), meeting)] if meets else []
    outcome = "so what each example learns depends on the others in its batch"
    return Words(label, help, story, headline, outcome=outcome)


def find(flow: Flow) -> Iterator[BatchMixing]:
    lines = Lines(flow.call)
    places = {(place := lines.ran(mixed.node)).node: (place, mixed) for mixed in Mixing(flow).found()}
    for place, mixed in places.values():
        yield BatchMixing(RULE.name, "silent", place, [], mixed=mixed)


FOR_PYTORCH = Guide(
    explanation="""
        A reduction with no `dim` takes in the examples too, and broadcasting then hands the one result to
        each of them. A softmax with no `dim` runs over the first one when its input has three. Nothing fails,
        and with a batch of one the program may even be right.

        These forms are reported: a softmax over the first dimension of a network's output, called or written
        out; embeddings that are divided by one norm for the batch and then compared; a row's total that lacks
        `keepdim=True` in a square batch; a dueling head that subtracts the batch's mean advantage; a
        bootstrapped target with one maximum over all next values; chosen values, log-probabilities or a term,
        summed over the batch and then combined with each example; and a loss that is one number before each
        example's weight multiplies it.

        Other uses of the batch are not reported: normalised advantages, baselines, batch statistics, a
        softmax over one score for each row, and attention that pools the first dimension. A wrong
        `batch_first` is not recognised.
    """,
    remedies=(
        "Name the dimension: `dim=-1`, with `keepdim=True` where the result is combined with the same rows.",
        "Build a loss with `reduction='none'` if each example has a weight.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 2)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

        - scores = model(torch.randn(4, 3)).log_softmax(dim=0)
        + scores = model(torch.randn(4, 3)).log_softmax(dim=1)
          loss = torch.nn.functional.nll_loss(scores, torch.tensor([0, 1, 1, 0]))
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        A reduction with no axis takes in the examples too, and broadcasting then hands the one result to
        each of them. Nothing fails, and with a batch of one the program is even right.

        These forms are reported: a softmax over the first axis of a network's output, called or written out;
        embeddings that are divided by one norm for the batch and then compared; a dueling head that
        subtracts the batch's mean advantage; a bootstrapped target with one maximum or expectation over all
        next values; chosen values, log-probabilities or a term such as a divergence, summed over the batch
        and then combined with each example; and a loss that is one number before each example's weight or
        advantage multiplies it.

        Other uses of the batch are not reported: normalised advantages, baselines, batch statistics, a
        maximum that steadies an exponential, a softmax over one score for each row, attention that pools the
        first axis, scores that are normalised along both axes, and a limit on the batch's power. Nor is a
        minimum. `check` takes a batch of unknown size to hold several examples, and does not know how a
        stock loss reduces.
    """,
    remedies=(
        "Name the axis: `axis=-1`, with `keepdims=True` where the result is combined with the same rows.",
        'Give a Keras loss its weights as `sample_weight`, or build it with `reduction="none"`.',
    ),
    example="""
          import keras
          import tensorflow as tf

          model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
          inputs, labels = tf.random.normal((4, 3)), tf.one_hot([0, 1, 1, 0], 2)

          with tf.GradientTape() as tape:
        -     chances = tf.nn.softmax(model(inputs), axis=0)
        +     chances = tf.nn.softmax(model(inputs), axis=-1)
              loss = -tf.reduce_mean(labels * tf.math.log(chances))
          print(tape.gradient(loss, model.trainable_weights))
    """,
)

RULE = Rule(
    name="batch-mixing",
    summary="A softmax or a reduction runs across the batch, where each example should have its own.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)
