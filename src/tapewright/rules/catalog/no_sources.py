from collections.abc import Iterator

from tapewright.analysis import Fault, Flow
from tapewright.analysis.intent import runs_with_each
from tapewright.analysis.lines import Lines
from tapewright.graph.facts.layers import Untracked
from tapewright.rules.guide import TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    call, headline = wording.call, "there is nothing to train"
    if call.frozen_at:
        label = "this freezes the model, and it is still frozen when it should train"
        return Words(label, f"{wording.phrases.unfreeze}.", headline=headline)
    if call.sources_argument is None:
        help = "give it a layer with weights, or unfreeze one."
        return Words("the model has no trainable weights", help, headline=headline)
    if wording.flow.other_weights and runs_with_each(fault.place, call.place):
        label = "this list is empty until the model's first call has built its weights"
        help = "read it after the forward pass, or build the model first."
        return Words(label, help, headline="the first step trains nothing", level="warning")
    help = "read it after the model's first call, which builds its weights, and check that it is not frozen."
    return Words(f"this list of {wording.variables} is empty", help, headline=headline)


def find(flow: Flow) -> Iterator[Fault]:
    call = flow.call
    is_explained = any(untracked.is_settled for untracked in call.facts_of(Untracked))  # by `unregistered`
    if not call.sources and not call.no_sources and not is_explained:
        place = call.frozen_at.statement if call.frozen_at else Lines(call).list_read()
        yield Fault(RULE.name, "none" if call.scope else "silent", place, [])


FOR_TENSORFLOW = Guide(
    summary="There is nothing to train: the list of variables is empty.",
    explanation="""
        `trainable_weights` is empty until a model has been built, which for many models is its first call,
        and also while the model is frozen. The gradient of an empty list is an empty list.

        Keras 3 reads `trainable` when it traces the training step. Freezing a model after `compile` no
        longer leaves its own `fit` training, as it did in Keras 2.
    """,
    remedies=(
        "Read `trainable_weights` after the forward pass.",
        "Set `trainable = True` again before the model's own step. With a tape, freezing is needless: only "
        "the listed variables get gradients.",
    ),
    example="""
          import keras
          import tensorflow as tf

          layer = keras.layers.Dense(1)
        - weights = layer.trainable_weights

          with tf.GradientTape() as tape:
              loss = tf.reduce_sum(layer(tf.ones((1, 3))) ** 2)
        + weights = layer.trainable_weights
          print(tape.gradient(loss, weights))
    """,
)

RULE = Rule(
    name="no-sources",
    summary="There is nothing to train: the list of weights is empty.",
    guides={TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
)
