"""Gradient that flows from a policy's loss, through the advantage, into the critic."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

from tapewright.analysis.flow import Flow
from tapewright.analysis.leaks import TRIES_AT_A_PLACE, Leak, behind, is_just, sources_behind
from tapewright.analysis.normal_form import LINEAR, Summand, summands
from tapewright.analysis.ranges import PICKS, is_linear_output, origin
from tapewright.analysis.regressions import is_distance
from tapewright.graph import Edge, Node, Op, downstream, upstream
from tapewright.graph.nodes import Nodes
from tapewright.source.places import Place, callee_name

_LOG_PROBABILITIES = (Op.LOG, Op.LOG_SOFTMAX, Op.CROSS_ENTROPY, Op.ERROR, Op.SQUARE)
"""That of a Gaussian has a square, and may have no logarithm."""
_HANDS_ON = LINEAR | {Op.INDEX, Op.SELECT, Op.SCATTER, Op.CLIP}
_LARGEST_SUM = 64


def through_advantages(flow: Flow, trained: Nodes) -> Iterator[Leak]:
    terms = _terms(flow.target, trained)
    weighted: list[tuple[Edge, Summand]] = []
    tries = Counter[object]()
    for product in (node for node in terms if node.op is Op.MULTIPLY and len(node.inputs) == 2):
        if not all(edge.tail in trained for edge in product.inputs) or is_distance(product):
            continue
        tries[product.place.location] += 1
        if tries[product.place.location] <= TRIES_AT_A_PLACE:
            for weight, score in (product.inputs, product.inputs[::-1]):
                value = _baseline(weight.tail, trained)
                if value and _is_score(score.tail, trained) and _are_apart(value.value, score.tail, trained):
                    weighted.append((weight, value))
    places = {weight.head.place.location for weight, _ in weighted}
    for weight, value in weighted:
        difference = next((e.head for e in value.way if e.head.op in (Op.SUBTRACT, Op.ADD)), weight.tail)
        elsewhere = downstream(
            [difference], lambda edge: edge.carries_gradient and edge.head.place.location not in places
        )
        # The critic's own loss may need the gradient of the same difference.
        is_shared = any(is_distance(node) and node in terms for node in elsewhere)
        is_whole = all(
            edge.tail is difference or edge.tail not in trained for edge in _after(value, difference)
        )
        if is_whole and not is_shared and is_just(difference):
            place, is_exact = difference.place, True
        else:
            operand = _operand(weight)
            place, is_exact = operand or weight.head.place, operand is not None
        yield Leak(place, is_exact, value.value, weight.head, sources_behind(flow, weight.tail, trained))


def _hands_on(edge: Edge) -> bool:
    """Whether the head is more or less in proportion to the tail."""
    head = edge.head
    if head.op is Op.DIVIDE and edge.slot:
        return False
    return edge.carries_gradient and (head.op in _HANDS_ON or head.function == "unlist")


def _terms(whole: Node, trained: Nodes, *also: str) -> Nodes:
    """What it is summed from, down to the products of two trained values. It looks through `also`."""

    def follows(edge: Edge) -> bool:
        is_product = edge.head.op is Op.MULTIPLY and all(each.tail in trained for each in edge.head.inputs)
        return edge.tail in trained and not is_product and (_hands_on(edge) or edge.head.function in also)

    return upstream([whole], follows)


def _after(value: Summand, difference: Node) -> Iterator[Edge]:
    """What else is added on the way from the difference to the product, as in a sum over later steps."""
    heads = [edge.head for edge in value.way]
    for edge in value.way[heads.index(difference) + 1 :] if difference in heads else ():
        yield from (each for each in edge.head.inputs if each is not edge and edge.head.op is Op.ADD)


def _baseline(advantage: Node, trained: Nodes) -> Summand | None:
    """The trained value in a return less a value, which may be divided by its own spread."""
    for _ in range(3):
        advantage = origin(advantage, PICKS - {Op.STACK})
        if advantage.op in (Op.DIVIDE, Op.CLIP) and advantage.inputs:
            advantage = advantage.inputs[0].tail
    parts = summands(advantage, trained, trained, limit=_LARGEST_SUM)
    for value in (part for part in parts if part.value in trained and not part.is_cut):
        outputs = upstream([value.value], _only_picks)
        is_linear = any(map(_is_output, outputs))
        squashed = (edge.tail for node in outputs if node.op is Op.SQUASH for edge in node.inputs)
        is_squashed = any(map(_is_output, squashed))
        for other in (part for part in parts if part.weight.opposes(value.weight)):
            if other.value is value.value or origin(other.value, PICKS).op in _LOG_PROBABILITIES:
                continue
            # A reward may be a plain number, but `1 - gate` is no advantage.
            if is_linear or (is_squashed and not other.value.is_literal):
                return value
    return None


def _only_picks(edge: Edge) -> bool:
    head = edge.head
    return edge.tail.smooth and (
        head.op in PICKS or head.op in (Op.MAX, Op.SCATTER) or head.function == "unlist"
    )


def _is_output(node: Node) -> bool:
    """That of a model that is not in view counts too, and so does a baseline that is one variable."""
    return is_linear_output(node) or node.is_weight or (node.op is Op.MATMUL and node.unknown is not None)


def _is_score(node: Node, trained: Nodes) -> bool:
    """A log-probability, or the ratio of a probability to an earlier one."""
    parts = _terms(node, trained, "exp")
    logits = (edge.tail for part in parts if part.function == "softplus" for edge in part.inputs)
    is_binary = any(is_linear_output(origin(each, PICKS | {Op.NEGATE})) for each in logits)
    is_ratio = any(part.op is Op.DIVIDE for part in parts) and any(part.op is Op.SOFTMAX for part in parts)
    return is_binary or is_ratio or any(part.op in _LOG_PROBABILITIES for part in parts)


def _are_apart(value: Node, score: Node, trained: Nodes) -> bool:
    """A critic's value is no part of the policy, and is not computed from an action that can be moved."""
    of_score = behind(score, trained)
    if value in of_score:
        return False
    own = [node for node in behind(value, trained) if node in of_score]
    return not any(node.op in _LOG_PROBABILITIES or node.op is Op.SOFTMAX for node in own)


def _operand(factor: Edge) -> Place | None:
    """Where one factor of a product is written."""
    place = factor.head.place
    match place.node:
        case ast.BinOp(left, ast.Mult(), right):
            return place.at(right if factor.slot else left)
        case ast.AugAssign(op=ast.Mult(), value=value) if factor.slot:
            return place.at(value)
        case ast.Call() if callee_name(place.node) == "multiply":
            return place.argument(factor.slot, "y" if factor.slot else "x")
    return place.argument(2, "sample_weight") if factor.slot else None
