from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from dataclasses import dataclass

from tapewright.analysis import Fault, Flow
from tapewright.analysis.lines import Lines, as_passed
from tapewright.analysis.non_finite import Made, Origin, Search, not_finite
from tapewright.graph import Array, Edge, GradientCall, Node, NotFinite, Op, upstream
from tapewright.graph.facts.host import HostWarning
from tapewright.rules.guide import PYTORCH, TENSORFLOW, Guide
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Step, Wording, Words
from tapewright.source.places import NOWHERE, Place, callee_name

_TESTS = {"is_nan", "isnan", "is_finite", "isfinite", "is_inf", "isinf", "nan_to_num"}
_HUGE, _ROUNDING = 1e12, 1e-4
_SMALLER_STEPS = "lower the learning rate, clip the gradients, or scale the inputs and targets."
_RUN_EAGERLY = "run the step without compiling it, and with a small batch, so that each operation is seen."
_LOOK_AT_THE_STEP = "test this step's batch for NaN and infinities. If it has none, lower the learning rate."
_NEVER_NEGATIVE = "its input should never be negative: check the formula, and bound what it is computed from."
_REMEDIES = {
    "acos": "keep its input strictly between -1 and 1: clip it to 1e-6 short of each end.",
    "cross_entropy": "leave out a batch whose labels are all ignored, and never mask a label's own logit.",
    "std": "leave out a batch of one element, or divide by the count and not by one less.",
    "log": "keep its input above zero, as in `log(x + 1e-8)`.",
    "sqrt": "keep its input above zero, as in `sqrt(x + 1e-12)`.",
    "pow": "keep the base above zero, or use a whole exponent.",
    "exp": "bound its input, or stay with logarithms, as `log_softmax`, `softplus` and `logsumexp` do.",
    "mean": "leave out a selection that is empty, or divide its sum by a count of at least 1.",
}


@dataclass(kw_only=True)
class NonFinite(Fault):
    seen: NotFinite
    origin: Origin | None
    warning: HostWarning | None = None


def find(flow: Flow) -> Iterator[NonFinite]:
    call = flow.call
    seen = call.observed.not_finite if call.observed else None
    if seen is None or (not (seen.spoils_weights or seen.is_stuck) and _is_expected(flow)):
        return
    origin, lines, warning = Search(flow).origin(), Lines(call), None
    if origin is None or (_weight_read(origin.node) and call.observed and call.observed.step > 1):
        place = call.update.place if origin and call.update else call.place
    elif origin.made is Made.BEFORE:
        behind = upstream([origin.node])
        warning = next(
            (w for w in call.facts_of(HostWarning) if not behind.keys().isdisjoint(w.entries)), None
        )
        weight = _weight_read(origin.node)
        place = (
            warning.place
            if warning
            else lines.made(weight)
            if weight
            else _where_it_enters(origin.node, lines)
        )
    else:
        place = lines.ran(origin.node)
    yield NonFinite(
        "non-finite", "non-finite", place, call.sources, seen=seen, origin=origin, warning=warning
    )


def _where_it_enters(node: Node, lines: Lines) -> Place:
    """Data that a layer is the first to see is no fault of the line that built the layer."""
    is_batch = node.op is Op.CHOICE and not node.is_literal and node.place is not NOWHERE
    return node.place if is_batch else lines.ran(as_passed(node))


def _is_expected(flow: Flow) -> bool:
    """Loss scaling overflows on purpose, and a program that tests for NaN knows of it."""
    values = (flow.call.value(node) for node in flow.gets_gradient)
    if any(each is not None and each.dtype.name == "float16" for each in values):
        return True
    trees = {place.document.tree for place in flow.call.place.stack}
    return any(callee_name(node) in _TESTS for tree in trees for node in ast.walk(tree))


def _weight_read(node: Node) -> Node | None:
    """An operation that computes with a weight is no read of it."""
    if node.op is Op.VARIABLE:
        return node
    is_read = not node.function and sum(edge.tail.smooth for edge in node.inputs) == 1
    return next((edge.tail for edge in node.inputs if edge.tail.op is Op.VARIABLE and is_read), None)


def describe(fault: NonFinite, wording: Wording) -> Words:
    call, origin, seen = wording.call, fault.origin, fault.seen
    assert call.observed
    step, loss = call.observed.step, call.value(call.graph.target)
    what = "the loss" if loss is not None and not_finite(loss).any() else "the gradient"
    headline = f"{what} is not finite at step {step}"
    story: list[Step] = []
    if origin is None:
        label, help = "the operation that made it was not seen", _to_see_more(fault.seen)
        if seen.finite_at is not None:
            headline = f"the weights are finite after step {seen.finite_at}, and not after step {step}"
            label = "these steps could not be run again with the same result"
    elif origin.made is Made.BEFORE:
        label, help, story = _brought_in(fault, origin, wording)
    else:
        label, help = _arithmetic(call, origin), _remedy(call, origin)
    if origin and origin.turns_nan:
        story.append((wording.lines.ran(origin.turns_nan), "here the infinity becomes a NaN"))
    if origin and origin.is_masked:
        label += "; a mask keeps that from the loss, and not from the gradient"
        help = "replace the masked elements before this operation too, with a value that is safe for it."
    outcome = "so the weights are no longer finite" if seen.spoils_weights else f"so {what} is not finite"
    is_harmless = what == "the gradient" and not seen.spoils_weights
    if seen.is_stuck:
        headline = f"{what} is not finite at any scale of the loss"
        outcome, is_harmless = "so every step is skipped", False
    elif call.implies_sources and all(math.isfinite(source.norm or 0) for source in call.sources):
        is_harmless = True  # as on a batch with nothing to score
    return Words(label, help, story, headline, "warning" if is_harmless else "error", outcome)


def _brought_in(fault: NonFinite, origin: Origin, wording: Wording) -> tuple[str, str, list[Step]]:
    share = _share(origin)
    if fault.warning:
        arrives = as_passed(origin.node).place
        help = "keep its divisor or its argument away from zero, or leave such rows out."
        return f"NumPy warned here: {fault.warning.message}", help, [(arrives, f"so this is given {share}")]
    if weight := _weight_read(origin.node):
        name = weight.name or f"a {wording.phrases.variable}"
        return f"`{name}` holds {share} before the forward pass", _SMALLER_STEPS, []
    if origin.node.is_operation and any(edge.tail in wording.flow.live for edge in origin.node.inputs):
        unseen = (
            "its operands were not kept" if fault.seen.is_partly_read else "what it does inside was not seen"
        )
        return f"this gives {share}, and {unseen}", _to_see_more(fault.seen), []
    return f"a value comes in here with {share}", "drop or fill those elements before they are used.", []


def _to_see_more(seen: NotFinite) -> str:
    return _LOOK_AT_THE_STEP if seen.is_partly_read else _RUN_EAGERLY


def _share(origin: Origin) -> str:
    wrong = origin.numbers[not_finite(origin.numbers)]
    kind = "NaN" if wrong[0] != wrong[0] else str(wrong[0])
    return (
        kind if origin.numbers.size == 1 else f"{kind} in {wrong.size:,} of {origin.numbers.size:,} elements"
    )


def _operands(call: GradientCall, origin: Origin) -> list[float] | None:
    """Those of the first element that went wrong. None unless the operation works element by element."""
    values = [call.value(edge.tail) for edge in origin.node.inputs if edge.tail.smooth]
    wrong = not_finite(origin.numbers)
    if not all(each is not None and each.size and each.ndim <= wrong.ndim for each in values) or values[3:]:
        return None
    if origin.node.op in (Op.MATMUL, Op.SUM):
        return None
    index = [int(axis[0]) for axis in wrong.nonzero()] if wrong.ndim else []
    picks = [(each, index[len(index) - each.ndim :]) for each in values if each is not None]
    return [_element(each, at) for each, at in picks]


def _element(array: Array, index: list[int]) -> float:
    """As broadcasting would pick it."""
    return float(array[tuple(min(at, size - 1) for at, size in zip(index, array.shape, strict=True))].real)


def _largest(call: GradientCall, node: Node) -> float:
    values = (call.value(edge.tail) for edge in node.inputs if edge.tail.smooth)
    return max((float(abs(each).max()) for each in values if each is not None and each.size), default=0.0)


def _arithmetic(call: GradientCall, origin: Origin) -> str:
    name, operands = f"`{origin.node.name}`", _operands(call, origin)
    if operands:
        given = " and ".join(f"{each:.3g}" for each in operands)
    else:
        given = (
            f"numbers as large as {largest:.3g}" if (largest := _largest(call, origin.node)) else "nothing"
        )
    if origin.made is Made.BACKWARD:
        return f"the gradient of {name} at {given} is {_share(origin)}"
    return f"{name} of {given} gives {_share(origin)}"


def _remedy(call: GradientCall, origin: Origin) -> str:
    node = origin.node
    if _HUGE < _largest(call, node) < float("inf"):
        return _SMALLER_STEPS
    if origin.made is Made.FORWARD and _largest(call, node) == float("inf"):
        return "mask with a large finite number, such as -1e9, in place of an infinity."
    if node.op is Op.LOG and any(each.op is Op.SOFTMAX for each in upstream([node], _is_plain)):
        return "take `log_softmax` of the logits: a softmax rounds small probabilities to zero."
    if node.function in ("log", "sqrt") and (lowest := min(_operands(call, origin) or [0])) < 0:
        is_rounding = lowest > -_ROUNDING
        return "clip its input to stay above zero." if is_rounding else _NEVER_NEGATIVE
    if node.op is Op.DIVIDE:
        return "keep the divisor away from zero, as in `x / (y + 1e-8)`."
    return _REMEDIES.get(node.function, "keep its input within the range where it and its slope are finite.")


def _is_plain(edge: Edge) -> bool:
    return edge.head.op in (Op.LOG, Op.MOVE, Op.INDEX, Op.IDENTITY, Op.RESULT, Op.SUM, Op.MULTIPLY)


FOR_PYTORCH = Guide(
    explanation="""
        One such number spoils every weight that it is applied to, and the run never recovers. The finding
        names the operation that first made it from finite operands, with those and the step. That may be in
        the backward pass: a square root of 0 is fine, and its slope is not. `torch.where` does not help by
        itself, since the branch that it drops still gets a gradient, and zero times NaN is NaN. Other usual
        causes are the `std` of one element, and a softmax over a row that is wholly masked. If the data
        brought it in, the finding names where it enters.

        On most steps only the operands of logarithms, roots, quotients, softmaxes and the like are kept, up
        to 4 MiB each. When the cause is not among them, the finding names the first value that is known to be
        spoilt. Nothing is said of a step that a `GradScaler` skips, until it has skipped 24 in a row. It is a
        warning while the weights stay finite. Only `run` finds it.
    """,
    remedies=(
        "Add a small number under a root or a logarithm, and to a divisor.",
        "Use `log_softmax`, and losses that take logits.",
        "Mask twice: `torch.where(ok, f(torch.where(ok, x, 1.0)), 0.0)`.",
        "If the numbers grow until they overflow, lower the learning rate or clip the gradients.",
    ),
    example="""
          import torch

          points = torch.randn(3, 2, requires_grad=True)
          optimizer = torch.optim.SGD([points], lr=0.1)

          squares = ((points[:, None] - points) ** 2).sum(-1)
        - loss = squares.sqrt().mean()
        + loss = (squares + 1e-12).sqrt().mean()
          loss.backward()
          optimizer.step()
    """,
    needs_running=True,
)

FOR_TENSORFLOW = Guide(
    explanation="""
        One such number spoils every weight that it is applied to, and the run never recovers. The finding
        names the operation that first made it from finite operands, with those and the step. That may be in
        the backward pass: a square root of 0 is fine, and its slope is not. A `where` does not help by
        itself, since the branch that it drops still gets a gradient, and zero times NaN is NaN. If the data
        brought it in, the finding names where it enters, or the line at which NumPy warned of it.

        It is a warning while the loss and the weights stay finite. Nothing is said of one that is masked and
        reaches neither the loss nor a gradient. Nor of one that leaves the weights finite, in float16 or in a
        program that tests for NaN. Only `run` finds it.
    """,
    remedies=(
        "Add a small number under a root or a logarithm, and to a divisor.",
        "Use `log_softmax`, and losses that take logits.",
        "Mask twice: `tf.where(ok, f(tf.where(ok, x, 1.0)), 0.0)`.",
        "If the numbers grow until they overflow, lower the learning rate or clip the gradients.",
    ),
    example="""
          import tensorflow as tf

          points = tf.Variable([[0.0, 1.0], [2.0, 0.5], [1.0, 3.0]])

          with tf.GradientTape() as tape:
              squares = tf.reduce_sum((points[:, None] - points) ** 2, axis=-1)
        -     loss = tf.reduce_mean(tf.sqrt(squares))
        +     loss = tf.reduce_mean(tf.sqrt(squares + 1e-12))
          points.assign_sub(0.1 * tape.gradient(loss, points))
    """,
    needs_running=True,
)

RULE = Rule(
    name="non-finite",
    summary="A NaN or an infinity reaches the loss or a gradient.",
    guides={PYTORCH: FOR_PYTORCH, TENSORFLOW: FOR_TENSORFLOW},
    describe=describe,
    find=find,
)
