from collections.abc import Iterator

from tapewright.analysis import Fault, Flow, names
from tapewright.analysis.intent import runs_with_each
from tapewright.analysis.lines import Lines
from tapewright.graph.facts.layers import Untracked
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


def describe(fault: Fault, wording: Wording) -> Words:
    call, headline = wording.call, "there is nothing to train"
    if call.frozen_at:
        label = "this freezes the model, and it is still frozen when it should train"
        return Words(label, f"{wording.phrases.unfreeze}.", headline=headline)
    if call.implies_sources and call.target_argument and not names.list_of_sources(call):
        help = f"compute it from the {wording.variables}, and update those only in place."
        return Words(f"{wording.target} leads back to no {wording.phrases.variable}", help, headline=headline)
    if call.sources_argument is None or call.implies_sources:
        return Words(wording.phrases.no_weights, f"{wording.phrases.get_weights}.", headline=headline)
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


FOR_PYTORCH = Guide(
    summary="There is nothing to train: an optimizer is given no parameters.",
    explanation="""
        PyTorch raises "optimizer got an empty parameter list". `model.parameters()` is a generator, so it is
        empty once it has been read. A filter on `requires_grad` leaves nothing of a model that is frozen.

        Where the layers are there and the model does not list them, the rule is `unregistered`.
    """,
    remedies=(
        "Call `model.parameters()` again for the optimizer, or keep `list(model.parameters())`.",
        "Unfreeze what is to be trained before the optimizer is built.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 1)
        - parameters = model.parameters()
        + parameters = list(model.parameters())
          print(sum(parameter.numel() for parameter in parameters))
          optimizer = torch.optim.SGD(parameters, lr=0.1)

          model(torch.ones(4, 3)).square().mean().backward()
          optimizer.step()
    """,
    needs_running=True,
)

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
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
)
