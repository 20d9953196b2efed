import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.axes import tails, written
from tapewright.analysis.tables import Table, Tables
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Step, Wording, Words


@dataclass(kw_only=True)
class Broadcast(Fault):
    table: Table


def describe(fault: Broadcast, wording: Wording) -> Words:
    table, story = fault.table, list[Step]()
    shape = written(table.node.shape)
    if table.column and table.vector:
        column, vector = written(table.column.shape), written(table.vector.shape)
        label = f"{_operands(table) or f'{column} meets {vector}'}, so this has shape {shape}"
    else:
        rows = (table.node.shape or ())[:1]
        column, vector = written((*rows, 1)), written(rows)
        label = f"an array of shape {shape} comes from here, as when {column} meets {vector}"
        story.append((wording.lines.ran(table.node), "here it meets one prediction for each example"))
    return Words(
        label,
        "give both sides the same shape: drop the axis of length one with `[:, 0]`, or add it to the other "
        "side with `[:, None]`.",
        story,
        headline=f"shapes {column} and {vector} broadcast to a table on the way to the loss",
        outcome="so each example is paired with every other, and the model learns the batch's average",
    )


def _operands(table: Table) -> str | None:
    """Each with its shape, where the user wrote the operator."""
    place, operands = table.place, tails(table.node)
    if not isinstance(place.node, ast.BinOp) or place != table.node.place or len(operands) != 2:
        return None
    sides = zip((place.node.left, place.node.right), operands, strict=True)
    return " and ".join(f"{place.at(side).quoted} has shape {written(node.shape)}" for side, node in sides)


def find(flow: Flow) -> Iterator[Broadcast]:
    for table in Tables(flow).accidents():
        yield Broadcast(RULE.name, "silent", table.place, [], table=table)


FOR_PYTORCH = Guide(
    explanation="""
        Broadcasting aligns the last dimensions. A prediction of shape `(n, 1)` less a target of shape `(n,)`
        is a table of shape `(n, n)`, and its mean is a plausible loss whose best answer is the batch's
        average. `mse_loss`, `l1_loss` and `smooth_l1_loss` warn and go on. Nothing warns when the same
        happens to log-probabilities times advantages, to rewards plus next values, or to sample weights.

        A table is not reported if the program uses it as one: it compares a batch with itself, meets another
        table, has cells picked out, or has its rows reduced and worked on further. Nor is it if the dimension
        is added in the same expression, as in `a[:, None] - b`, unless the table is a target or a weight that
        then meets one prediction for each example. Nor is the harmless mean of a table of sums. `check`
        reports only shapes that the source proves.
    """,
    remedies=(
        "Drop the last dimension of the column, with `x.squeeze(-1)`.",
        "Or add one to the vector, with `y.unsqueeze(-1)`.",
    ),
    example="""
          import torch

          model = torch.nn.Linear(3, 1)
          optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
          inputs, targets = torch.randn(8, 3), torch.randn(8)

        - loss = ((model(inputs) - targets) ** 2).mean()
        + loss = ((model(inputs).squeeze(-1) - targets) ** 2).mean()
          loss.backward()
          optimizer.step()
    """,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        Broadcasting aligns the last axes. A prediction of shape `(n, 1)` less a target of shape `(n,)` is a
        table of shape `(n, n)`, and its mean is a plausible loss whose best answer is the batch's average.
        The same happens to log-probabilities times advantages, to rewards plus next values, to sample
        weights, and to `(n, 1, k)` with `(n, k)`.

        A table is not reported if the program uses it as one: it compares a batch with itself, meets another
        table, has cells picked out, or has its rows reduced and worked on further. Nor is it if the axis is
        added in the same expression, as in `a[:, None] - b`, unless the table is a target or a weight that
        then meets one prediction for each example. Nor is the harmless mean of a table of sums.

        `run` does not see NumPy at work. It knows such a table by its values, when the whole of it reaches
        the loss, and points at the likeliest arithmetic in the source. `check` reports only shapes that the
        source proves, and takes a batch of unknown size to hold several examples.
    """,
    remedies=(
        "Drop the last axis of the column, with `x[:, 0]` or `tf.squeeze(x, -1)`.",
        "Or add one to the vector, with `y[:, None]`.",
    ),
    example="""
          import keras
          import tensorflow as tf

          model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
          inputs, targets = tf.random.normal((8, 3)), tf.random.normal((8,))

          with tf.GradientTape() as tape:
        -     loss = tf.reduce_mean((model(inputs) - targets) ** 2)
        +     loss = tf.reduce_mean((model(inputs)[:, 0] - targets) ** 2)
          print(tape.gradient(loss, model.trainable_weights))
    """,
)

RULE = Rule(
    name="broadcast-loss",
    summary="A column meets a vector on the way to the loss, so each example is paired with every other.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)
