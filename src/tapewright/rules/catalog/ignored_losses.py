from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.lines import Lines
from tapewright.graph import Edge, Node, Op, downstream, upstream
from tapewright.graph.facts.layers import Penalty
from tapewright.rules.guide import TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Step, Wording, Words
from tapewright.source.places import NOWHERE, Place


@dataclass(kw_only=True)
class Ignored(Fault):
    penalties: list[Penalty]


def describe(fault: Ignored, wording: Wording) -> Words:
    first = fault.penalties[0]
    places = list({each.declared.node: each.declared for each in fault.penalties}.values())
    count = "a layer's penalty never joins" if len(places) == 1 else f"{len(places)} penalties never join"
    story: list[Step] = [(place, "this asks for a penalty") for place in places[:3]]
    label = f"this loss leaves {'it' if len(places) == 1 else 'them'} out"
    return Words(
        "the layer is built already, so this has no effect" if first.is_late else label,
        f"{first.advice}.",
        story,
        headline=f"{count} the loss",
        outcome="so the weights train as if there were none",
    )


def find(flow: Flow) -> Iterator[Ignored]:
    penalties = flow.call.facts_of(Penalty)
    if not penalties or flow.unseen:
        return
    by_hand = _penalised(flow)
    ignored = [
        each
        for each in penalties
        if each.source in flow.connected and not (each.is_of_weight and flow.node(each.source) in by_hand)
    ]
    if in_time := [each for each in ignored if not each.is_late]:
        place = _loss_line(flow) or in_time[0].declared
        yield Ignored(RULE.name, "silent", place, [], penalties=in_time)
    for each in {each.declared.node: each for each in ignored if each.is_late}.values():
        yield Ignored(RULE.name, "silent", each.declared, [], penalties=[each])


def _penalised(flow: Flow) -> set[Node]:
    """The weights from which the loss takes a total that no data has a part in."""
    data = [node for node in flow.ancestors if _is_data(node)]
    with_data = downstream(data, _passes_data)
    totals = [n for n in flow.ancestors if n not in with_data and (n.op is Op.SUM or n.shape == ())]
    return set(upstream(totals))


def _passes_data(edge: Edge) -> bool:
    """A variable's first value is no data, nor are the axes of a sum."""
    op = edge.head.op
    return op not in (Op.COPY, Op.ASSIGN) and (edge.tail.smooth or op not in (Op.SUM, Op.MOVE))


def _is_data(node: Node) -> bool:
    is_made_here = not node.inputs and node.op is not Op.VARIABLE
    return is_made_here and not node.is_literal and not node.is_weight and node.shape != ()


def _loss_line(flow: Flow) -> Place | None:
    """The last step of the loss that the user wrote, as seen from the scope's own block."""
    lines, call = Lines(flow.call), flow.call
    for node in upstream([flow.target]):
        stack = node.place.stack
        if node.place is NOWHERE or node.place.node is call.place.node or not node.is_operation:
            continue
        beside = [place for place in stack if lines.is_beside_block(place)]
        return (beside or stack)[-1].statement
    return None


FOR_TENSORFLOW = Guide(
    explanation="""
        A regulariser does nothing by itself. Keras collects its penalty, and every term given to
        `add_loss`, in `model.losses`, and only `fit`'s own step adds that list to the loss. A hand-written
        step, `train_step` or `compute_loss` must add it, after the forward pass and inside the tape. Each
        call of the model empties the list, and a sub-model lists only its own. A regulariser that is set
        after its layer was built is in no list at all.

        A penalty is not reported if its strength is zero, if the call does not train its layer, if it joins
        the loss of any gradient call, or if the loss has another penalty on the same weight. `run` therefore
        reports this when the program ends. An `add_loss` term that the step computes a second time by hand
        is reported all the same.
    """,
    remedies=(
        "Add `sum(model.losses)` to the loss, inside the tape and after the model's call.",
        "In `train_step`, use `self.compute_loss`, which adds them.",
        "Remove a regulariser that is not wanted.",
    ),
    example="""
          import keras
          import tensorflow as tf

          model = keras.Sequential([keras.layers.Dense(1, kernel_regularizer="l2")])

          with tf.GradientTape() as tape:
              loss = tf.reduce_sum(model(tf.ones((4, 3))) ** 2)
        +     loss += sum(model.losses)
          gradients = tape.gradient(loss, model.trainable_weights)
          keras.optimizers.SGD().apply(gradients, model.trainable_weights)
    """,
)

RULE = Rule(
    name="ignored-losses",
    summary="A layer's regulariser or `add_loss` term never joins the loss.",
    guides={TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
    level="warning",
)
