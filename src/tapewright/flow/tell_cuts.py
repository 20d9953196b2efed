"""Put a cut into words: where it is, how the value goes on to the loss, and what to write in its place."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from tapewright.findings import Finding
from tapewright.flow.faults import Cut
from tapewright.flow.graph import GRADIENT, SOFTMAXES, Copy
from tapewright.flow.places import listing
from tapewright.flow.telling import Step, Teller
from tapewright.flow.unfold import Edge
from tapewright.source.equivalents import tensorflow_equal
from tapewright.source.sites import Site, Spot, callee_name

_STRAIGHT_THROUGH = "keep the value but pass the gradient with `x + tf.stop_gradient(hard - x)`"
_STAND_INS = {
    "ArgMax": "use `tf.nn.softmax` of the same values, or a loss that takes logits",
    "ArgMin": "use `tf.nn.softmax` of the negated values",
    "Multinomial": "train on the log-probability of the sample, or use a Gumbel softmax",
    "HistogramFixedWidth": "count softly, with a smooth kernel around each bin's centre",
    **dict.fromkeys(
        ("Greater", "GreaterEqual", "Less", "LessEqual", "Equal", "NotEqual"),
        "use a soft step such as `tf.sigmoid((a - b) / width)`, or a loss on the values themselves",
    ),
    **dict.fromkeys(
        ("Round", "Rint", "Floor", "Ceil", "FloorDiv"), f"use the unrounded value, or {_STRAIGHT_THROUGH}"
    ),
}


def tell_cut(teller: Teller, cut: Cut, escape_sites: Iterable[Site]) -> Iterator[Finding]:
    match cut.rule:
        case "host-escape":
            yield from _host_escape(teller, cut, escape_sites)
        case "predict":
            yield from _predict(teller, cut, escape_sites)
        case "outside-tape":
            yield from _outside_tape(teller, cut)
        case "zero-gradient-op":
            yield _zero_gradient(teller, cut)
        case _:
            where = teller.places.ran(cut.edge.head.node)
            label, help = _about_operation(cut, where)
            yield _finding(teller, cut, where, label, help)


def _finding(
    teller: Teller, cut: Cut, where: Spot, label: str, help: str, *story: Step, rule: str | None = None
) -> Finding:
    added = teller.places.at(cut.added.node.site) if cut.added else None
    term: Step = (added, "so this term changes the value of the loss and not its gradient")
    return teller.finding(cut, rule or cut.rule, where, label, help, [*story, term])


def _host_escape(teller: Teller, cut: Cut, escape_sites: Iterable[Site]) -> Iterator[Finding]:
    where = teller.places.at(cut.edge.head.node.site)
    tensor = _tensor_in(where)
    if callee_name(where.node) == "get_weights":
        if any(edge.cut == "variable-copy" for edge in cut.rest):
            return  # `set_weights(get_weights())` is one copy
        tensor += ".weights"
    if not cut.edge.head.taped:
        help = (
            f"compute `{tensor}` again under the tape and use that tensor. The copy made here is only data."
        )
    elif _is_numpy_call(where):
        assert isinstance(where.node, ast.Call)
        function = where.at(where.node.func).code
        better = f"`{equal}`" if (equal := tensorflow_equal(function)) else "TensorFlow operations"
        help = f"replace `{function}` with {better}, so that `{tensor}` stays a tensor."
    else:
        help = f"keep `{tensor}` as a tensor, and use TensorFlow operations from here to the loss."
    help = _help_for_shared_helper(teller, cut, f"`{tensor}`", escape_sites) or help
    label = "the tape stops here: this value leaves TensorFlow"
    yield _finding(teller, cut, where, label, help, *_way_back(teller, cut, where))


def _predict(teller: Teller, cut: Cut, escape_sites: Iterable[Site]) -> Iterator[Finding]:
    where = teller.places.at(cut.edge.head.node.site)
    direct = "`model(x)`"
    if isinstance(call := where.node, ast.Call) and isinstance(call.func, ast.Attribute) and call.args:
        direct = f"`{where.at(call.func.value).code}({where.at(call.args[0]).code})`"
    help = f"call the model itself{'' if cut.edge.head.taped else ', under the tape'}: {direct}."
    help = _help_for_shared_helper(teller, cut, direct, escape_sites) or help
    label = "the tape stops here: this runs apart from it and returns NumPy values"
    yield _finding(teller, cut, where, label, help, *_way_back(teller, cut, where))
    # Once the model is called, NumPy functions on its output become cuts of their own.
    route = cut.rest[0].route
    for spot in [spot for spot in reversed(route.calls) if _is_numpy_call(spot)][:1] if route else ():
        if spot.statement != where.statement and cut.edge.head.taped:
            help = "replace it with TensorFlow operations as well."
            yield _finding(teller, cut, spot, "this NumPy call would cut it again", help, rule="host-escape")


def _way_back(teller: Teller, cut: Cut, where: Spot) -> list[Step]:
    """Through the helpers that hand the value back, to where it becomes a tensor again."""
    stack = teller.places.stack
    entry = stack(cut.rest[0].head.node.site)
    helpers = [spot for spot in stack(cut.edge.head.node.site)[:-1] if spot not in entry[:-1]]
    if helpers and cut.edge.head.taped:
        passed_on: list[Step] = [(spot, "is handed on") for spot in helpers[:0:-1]]
        return [*passed_on, (helpers[0], "and comes back as a constant")]
    if entry and entry[-1].statement != where.statement:
        return [(entry[-1], "and comes back as a constant")]
    return []


def _help_for_shared_helper(
    teller: Teller, cut: Cut, tensor: str, escape_sites: Iterable[Site]
) -> str | None:
    """A helper that also serves acting or a target should stay as it is for those."""
    stack = teller.places.stack(cut.edge.head.node.site)
    if len(stack) < 2 or stack[-2] in teller.places.stack(cut.rest[0].head.node.site):
        return None
    guilty = stack[-2]
    others = [other[-2] for other in map(teller.places.stack, escape_sites) if other[1:][-1:] == stack[-1:]]
    lines = sorted({spot.location.line for spot in others if spot.document is guilty.document})
    lines.remove(guilty.location.line)
    if not lines:
        return None
    calls = (
        f"calls on lines {listing(map(str, lines), 5)} need"
        if lines[1:]
        else f"call on line {lines[0]} needs"
    )
    return (
        f"on line {guilty.location.line}, compute {tensor} in place of `{guilty.code}` and keep the tensor. "
        f"The {calls} no gradient here and can stay."
    )


def _outside_tape(teller: Teller, cut: Cut) -> Iterator[Finding]:
    places, head = teller.places, cut.edge.head
    where = places.statement_outside(head)
    following = next((edge for edge in cut.rest if edge.cut or edge.head.taped), None)
    if following and following.cut and not following.head.taped and not _is_apart(teller, where, following):
        return  # one piece of work done ahead of the tape: the other cut's finding says so
    recorded = teller.call.recording.nodes if teller.call.recording else []
    time = head.outermost.node.time
    if recorded and head.outermost.node.body is not recorded[-1].body:
        recorded = []  # a traced tape is older than the arguments of its later runs
    if recorded and head.node.tapes and set(head.node.tapes).isdisjoint(recorded[0].tapes):
        label = "this is recorded by another tape than the one that is asked"
    elif recorded and time > recorded[-1].time:
        label = "this runs after the tape has closed"
    elif recorded and time > recorded[0].time:
        label = "this runs while the tape is not recording"
    else:
        label = "this runs before the tape opens"
    if head.node.op == GRADIENT:
        label = "this gradient is taken outside the tape that has to differentiate it"
    if places.tape is None:
        help = f"compute `{where.code}` in the forward pass, for instance in the layer's `call`."
    elif places.holds_tape(where):
        help = f"move `{where.code}`, and what the loss needs of its result, inside the `with` block."
    else:
        help = f"compute `{where.code}` inside the `with` block on every step, and use that result."
    used = next((edge.head for edge in cut.rest if edge.head.taped and not edge.head.is_plumbing), None)
    story: list[Step] = [(places.tape, "only what runs in this block is recorded")]
    story.append((places.at(used.node.site) if used else None, "here its result is a constant"))
    yield _finding(teller, cut, where, label, help, *story)


def _is_apart(teller: Teller, where: Spot, cut: Edge) -> bool:
    """Whether a cut is a statement of its own beside the tape."""
    other = teller.places.at(cut.head.node.site)
    return teller.places.holds_tape(other) and other.statement != where.statement


def _zero_gradient(teller: Teller, cut: Cut) -> Finding:
    node = cut.edge.head.node
    where = teller.places.built(node)
    if node.op in SOFTMAXES and (cut.edge.tail.node.shape or ())[-1:] == (1,):
        vertex = cut.edge.head
        while (
            node.op.endswith("Logits")
            and vertex.inputs
            and not vertex.frame
            and not (vertex.node.layer and vertex.node.layer.built)
        ):
            vertex = vertex.inputs[0].tail  # a loss took the logits from behind the model's last layer
        where = teller.places.built(vertex.node) if vertex.node.layer else where
        label = "a softmax over one unit is always 1"
        help = 'use "sigmoid" for a probability, no activation for a number, or one unit for each class.'
    elif node.cut:
        label = f"the gradient of `{node.op}` is zero everywhere"
        help = f"use a smooth function such as `tf.tanh`, or {_STRAIGHT_THROUGH}."
    elif cut.guessed and sum(bool(edge.tail.inputs) for edge in cut.edge.head.inputs) > 1:
        label = "the gradients of these two values seem to cancel"
        help = "if one side is a target, wrap it in `tf.stop_gradient`; otherwise check that the two differ."
    else:
        label = f"`{node.op}` {'seems to be' if cut.guessed else 'is'} flat for every value that reaches it"
        help = "bring its input into the range where it has a slope, or use a smooth function in its place."
    return _finding(teller, cut, where, label, help)


def _about_operation(cut: Cut, where: Spot) -> tuple[str, str]:
    node, tensor = cut.edge.head.node, _tensor_in(where)
    if isinstance(node, Copy):
        label = "the tape stops here: a variable takes the value and not its history"
        if node.layer:
            return label, "a metric keeps its result in variables; use the `keras.losses` class of that name."
        if callee_name(where.node) == "set_weights":
            return label, "run the model on these tensors with `model.stateless_call(weights, [], x)`."
        return label, f"use `{tensor}` itself; to change parts of it, use `tf.where` or a mask."
    return {
        "integer-cast": (
            "the tape stops here: whole numbers have no gradient",
            f"keep `{tensor}` in floating point, or {_STRAIGHT_THROUGH}.",
        ),
        "no-gradient-op": (
            f"the tape stops here: `{node.op}` has no gradient",
            f"{_STAND_INS.get(node.op, 'use a differentiable operation in its place')}.",
        ),
        "host-function": (
            "the tape stops here: it cannot see into NumPy code",
            f"write `{tensor}` in TensorFlow operations and call it directly, or give it a custom gradient.",
        ),
        "stop-gradient": (
            "this stops the only gradient that these variables get",
            "remove the stop. If they are meant to stay fixed, freeze them or leave them out of the sources.",
        ),
        "custom-gradient": (
            "this custom gradient gives None for an input that needs one",
            "return one gradient for each argument of the forward function, in the same order.",
        ),
    }[cut.rule]


def _tensor_in(where: Spot) -> str:
    """The operand of a cut: `x` in `x.numpy()`, `float(x)` or `np.einsum("ij", x)`."""
    node = where.node
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and not node.args:
            return where.at(node.func.value).code
        operands = [argument for argument in node.args if not isinstance(argument, ast.Constant)]
        return where.at(operands[0]).code if operands else where.code
    return where.code


def _is_numpy_call(spot: Spot) -> bool:
    return isinstance(spot.node, ast.Call) and spot.code.startswith(("np.", "numpy."))
