"""Why a gradient is lost under a tape, and what to write instead."""

from __future__ import annotations

import ast

from tapewright.analysis import Cause, Fault, names
from tapewright.analysis.cuts import is_numpy_call
from tapewright.frameworks.tensorflow.equivalents import tensorflow_equal
from tapewright.graph import Node, Op
from tapewright.rules.wording import first_operand
from tapewright.rules.words import Scene, Step, Words
from tapewright.source.places import Place, callee_name

INSIDE = "inside the tape's `with` block"
_WRITES = ("variable", "assign", "scatter", "set_value")


def operand(place: Place) -> str:
    return first_operand(place).code + ".weights" * (callee_name(place.node) == "get_weights")


def keep_tensor(escape: Place) -> str:
    tensor = operand(escape)
    if isinstance(escape.node, ast.Call) and is_numpy_call(escape):
        function = escape.at(escape.node.func).code
        better = f"`{equal}`" if (equal := tensorflow_equal(function)) else "TensorFlow operations"
        return f"replace `{function}` with {better}, so that `{tensor}` stays a tensor."
    return f"keep `{tensor}` as a tensor, and use TensorFlow operations from here to the loss."


def stopped(fault: Fault, scene: Scene) -> Words:
    return Words(
        "this stops the only gradient that these variables get",
        "remove the stop. If they are meant to stay fixed, freeze them or leave them out of the sources.",
    )


def copied(fault: Fault, scene: Scene) -> Words:
    name = (callee_name(fault.place.node) or "assign").lower()
    if name == "set_weights":
        help = "run the model on these tensors with `model.stateless_call(weights, [], x)`."
    elif any(word in name for word in _WRITES):
        help = f"use `{operand(fault.place)}` itself; to change parts of it, use `tf.where` or a mask."
    else:
        help = (
            "use the tensor itself. "
            "A metric keeps its result in variables: use its namesake in `keras.losses`."
        )
    return Words(f"{scene.stops}: a variable takes the value and not its history", help)


def unrecorded(fault: Fault, scene: Scene) -> Words:
    lines = scene.lines
    if lines.block is None:
        help = "compute this in the forward pass, for instance in the layer's `call`."
    elif lines.is_beside_block(fault.place):
        help = f"move this, and what the loss needs of its result, {INSIDE}."
    else:
        help = f"compute this {INSIDE} on every step, and use that result."
    story: list[Step] = [(lines.block, "only what runs in this block is recorded")]
    return Words(_when(fault.way[0].head, scene), help, story)


def _when(node: Node, scene: Scene) -> str:
    scope = scene.call.scope
    if node.op is Op.GRADIENT:
        return "this gradient is taken outside the tape that has to differentiate it"
    if scope and scope.span and node.time > scope.span[1]:
        return "this runs after the tape has closed"
    if scope and scope.span and node.time > scope.span[0]:
        return "this runs while the tape is not recording"
    return "this runs before the tape opens"


def unwatched(fault: Fault, scene: Scene) -> Words:
    call = scene.call
    written = names.as_written(call, fault.sources[0]) or call.sources_argument
    owner = call.place.node.func if isinstance(call.place.node, ast.Call) else None
    tape = call.place.at(owner.value).code if written and isinstance(owner, ast.Attribute) else "tape"
    watch = f"call `{tape}.watch({written.code if written else '...'})` at the top of the `with` block."
    if fault.cause is Cause.NOT_TRAINABLE:
        label = "a tape does not watch a variable that is not trainable"
        return Words(label, f"make it trainable, or {watch}")
    if fault.cause is Cause.REBOUND:
        help = "keep it a variable: put the arithmetic inside `tf.Variable(...)` or `.assign(...)`."
        return Words("this gives a plain tensor, which a tape does not watch", help)
    label = f"this tape does not watch {scene.names(fault.sources)} while it is used"
    return Words(label, watch, [(fault.sources[0].watched_by, "this comes after the value was used")])
