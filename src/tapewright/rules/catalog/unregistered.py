import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.graph.facts.layers import Untracked
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Wording, Words


@dataclass(kw_only=True)
class Unlisted(Fault):
    untracked: Untracked


def describe(fault: Unlisted, wording: Wording) -> Words:
    found, listed = fault.untracked, wording.call.sources_argument
    made = found.made.parent
    subject = found.made.at(made.targets[0]).quoted if isinstance(made, ast.Assign) else "a weight"
    subject = f"`{found.name}`" if found.name else subject
    return Words(
        found.reason,
        f"{found.advice}.",
        headline=f"{subject} shapes the loss, but its model does not track it",
        level="error" if found.is_plain else "warning",
        outcome=f"so it is not in {listed.quoted if listed else 'the weights'}, and nothing trains it",
    )


def find(flow: Flow) -> Iterator[Unlisted]:
    by_place = {each.made.node: each for each in flow.call.facts_of(Untracked) if each.is_settled}
    for each in sorted(by_place.values(), key=lambda each: each.variable.time):
        yield Unlisted(RULE.name, "silent", each.made, [], untracked=each)


FOR_PYTORCH = Guide(
    explanation="""
        `parameters()` gives only the parameters and modules that are a module's own attributes. It misses
        whatever is in a plain list or dictionary, and a plain tensor with `requires_grad=True`. After
        `nn.Parameter(...).to(...)`, or any other operation on the new parameter, the attribute is a
        computed tensor, and is missed too. The other weights train, so the loss falls and nothing fails.

        A weight is not reported if some optimizer holds it, if it is frozen or changes, or if it is part of
        a model that was trained or loaded and then handed in, as a teacher is. `run` therefore reports this
        when the program ends. It is an error where the module made the weight itself, and otherwise, or for
        a plain tensor, a warning. `.to(device)` changes nothing where the parameter is already on that
        device, so on a CPU it is no fault.
    """,
    remedies=(
        "Keep layers in `nn.ModuleList` or `nn.ModuleDict`, and parameters in `nn.ParameterList`.",
        "Make `nn.Parameter(...)` the outermost call, and move the whole model with `model.to(...)`.",
        "Use `register_buffer` for a tensor that is meant to stay as it is.",
    ),
    example="""
          import torch
          from torch import nn


          class Model(nn.Module):
              def __init__(self):
                  super().__init__()
        -         self.hidden = [nn.Linear(3, 3), nn.Linear(3, 3)]
        +         self.hidden = nn.ModuleList([nn.Linear(3, 3), nn.Linear(3, 3)])
                  self.out = nn.Linear(3, 1)

              def forward(self, x):
                  for layer in self.hidden:
                      x = layer(x).tanh()
                  return self.out(x)


          model = Model()
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
          model(torch.ones(4, 3)).square().mean().backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        `trainable_variables` lists only what the model finds in its own attributes, and in the lists and
        dictionaries there. It misses what a `Lambda` or a closure captures, globals, class attributes and
        the attributes of plain objects. Keras 3 also misses every `tf.Variable`, `tf.Module` and `tf_keras`
        layer, and whatever is put into its lists by index; a `tf.Module` misses Keras 3 layers. Arithmetic
        on a new variable leaves the model with a constant tensor. The other
        weights train, so the loss falls and nothing fails.

        A variable is not reported if it is frozen, if the program assigns to it, or if any gradient is
        taken for it. `run` therefore reports this when the program ends. It is an error where an
        attribute holds a variable or a layer of another library. In the other places, and for a whole model
        such as a teacher, it may be meant, and is a warning. A captured model that only judges the
        output, as in a perceptual loss, is not reported.
    """,
    remedies=(
        "Make a layer's variables with `self.add_weight`, and keep its sublayers in its attributes.",
        "Use one of Keras 3, `tf_keras` and `tf.Module` for the whole model.",
        "Set `trainable=False` on what is meant to stay as it is.",
    ),
    example="""
          import keras
          import tensorflow as tf


          class Scaled(keras.Model):
              def __init__(self):
                  super().__init__()
                  self.dense = keras.layers.Dense(1)
        -         self.scale = tf.Variable(1.0)
        +         self.scale = self.add_weight(shape=(), initializer="ones")

              def call(self, x):
                  return self.dense(x) * self.scale


          model = Scaled()
          with tf.GradientTape() as tape:
              loss = tf.reduce_sum(model(tf.ones((1, 3))) ** 2)
          gradients = tape.gradient(loss, model.trainable_variables)
          keras.optimizers.SGD().apply(gradients, model.trainable_variables)
    """,
)

RULE = Rule(
    name="unregistered",
    summary="A model uses a variable or a layer that it does not track, so nothing trains it.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
)
