"""Gradient that flows into a bootstrapped target, and not into a residual connection or a physical law."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from tapewright.analysis.flow import Flow
from tapewright.analysis.ranges import PICKS, origin
from tapewright.analysis.regressions import is_distance
from tapewright.analysis.returns import Part, parts_of, rewards_of
from tapewright.graph import Edge, Node, Op, Source, downstream, upstream
from tapewright.graph.nodes import Nodes
from tapewright.source.places import Place

TRIES_AT_A_PLACE = 4
"""A loop over the steps of an episode makes the same sum many times."""
_MOST_PARTS = 4


class Leak(NamedTuple):
    place: Place
    """Where the stop belongs."""
    is_exact: bool
    """Whether that is just the expression to wrap."""
    estimate: Node
    """The output that is trained by mistake."""
    use: Node
    sources: list[Source]


def surely_trained(flow: Flow, others: Iterable[Node] = ()) -> Nodes:
    """What lies on a certain way from a variable that this call trains to its target."""
    variables = [source for source in flow.connected if source.certain and source.trainable]
    starts = [*flow.nodes(variables), *others]
    return downstream(starts, lambda edge: _flows(edge) and edge.head in flow.gets_gradient)


def behind(node: Node, trained: Nodes) -> Nodes:
    return upstream([node], lambda edge: _flows(edge) and edge.tail in trained)


def sources_behind(flow: Flow, node: Node, trained: Nodes) -> list[Source]:
    reached = behind(node, trained)
    return [source for source in flow.connected if flow.node(source) in reached]


def is_just(node: Node) -> bool:
    """Whether the node's place is the expression that gives it, and not a call that does more."""
    operators = {Op.ADD: ast.Add, Op.SUBTRACT: ast.Sub, Op.MULTIPLY: ast.Mult, Op.DIVIDE: ast.Div}
    written = node.place.node
    if isinstance(written, ast.BinOp):
        return isinstance(written.op, operators.get(node.op, ()))
    return isinstance(written, ast.Subscript) and node.op is Op.INDEX


def _flows(edge: Edge) -> bool:
    return edge.carries_gradient and edge.certain


def into_targets(flow: Flow, trained: Nodes) -> Iterator[Leak]:
    tries = Counter[object]()
    for error in (node for node in trained if node.inputs and is_distance(node)):
        tries[error.place.location] += 1
        if tries[error.place.location] > TRIES_AT_A_PLACE:
            continue
        sides = zip(error.inputs, (1.0, -1.0) if error.op is Op.ERROR else (1.0,), strict=False)
        parts = [part for edge, sign in sides for part in parts_of(edge.tail, trained, sign)]
        if found := _bootstrap(flow, parts, trained):
            estimate, target = found
            sources = sources_behind(flow, estimate, trained)
            yield Leak(target.place, is_just(target), estimate, error, sources)


def _bootstrap(flow: Flow, parts: list[Part], trained: Nodes) -> tuple[Node, Node] | None:
    """The estimate, and the target that is made from it."""
    outputs = [part for part in parts if part.value in trained and all(map(_flows, part.way))]
    outputs.sort(key=lambda part: abs(part.scale))
    for estimate in islice((part for part in outputs if rewards_of(flow, part, parts)), _MOST_PARTS):
        for prediction in [part for part in outputs if part.opposes(estimate)][-_MOST_PARTS:]:
            rewards = rewards_of(flow, estimate, parts, apart_from=prediction)
            if rewards and _is_next_value(flow, estimate, rewards, prediction.value, trained):
                return estimate.value, _target(estimate, rewards[0], prediction)
    return None


def _is_next_value(flow: Flow, estimate: Part, rewards: list[Part], prediction: Node, trained: Nodes) -> bool:
    """Whether the estimate is made for other inputs than the prediction, and the reward is not among them."""
    ours, theirs = behind(estimate.value, trained), behind(prediction, trained)
    if estimate.value is prediction or any(node.op is Op.GRADIENT for node in (*ours, *theirs)):
        return False
    inputs = _inputs(ours, trained)
    if all(any(_is_same(flow, each.value, given) for given in inputs) for each in rewards):
        return False
    if any(_is_shifted(node) for node in _picks(estimate.value) if node not in theirs):
        return True  # one pass over a whole trajectory
    if prediction in ours or estimate.value in theirs:
        return False
    known = _inputs(theirs, trained)
    # A difference equation predicts at `t + dt` from `t`. A bootstrap looks the other way.
    if any(other.op is Op.ADD and edge.tail in inputs for other in known for edge in other.inputs):
        return False
    return any(not any(_is_same(flow, given, other) for other in known) for given in inputs)


def _picks(estimate: Node) -> Nodes:
    """The steps by which it is taken from a network's output."""
    return upstream([estimate], lambda edge: edge.head.op in PICKS or edge.head.op is Op.MAX)


def _inputs(nodes: Nodes, trained: Nodes) -> list[Node]:
    """The data that a network or a table is asked about."""
    found = []
    for node in nodes:
        given = [edge.tail for edge in node.inputs if edge.tail not in trained and not edge.tail.is_literal]
        if node.op is Op.MATMUL or node.layer:
            found += [each for each in given if each.shape != () and (each.smooth or _is_lookup(node))]
        elif _is_lookup(node):
            found += given
    return [node for node in found if not origin(node).is_weight and node.op not in (Op.COPY, Op.ASSIGN)]


def _is_lookup(node: Node) -> bool:
    """As in a table of values or an embedding."""
    tails = [edge.tail for edge in node.inputs]
    is_gather = node.op in (Op.INDEX, Op.OTHER, Op.MATMUL) and not all(tail.smooth for tail in tails)
    return is_gather and origin(tails[0]).is_weight


def _is_same(flow: Flow, one: Node, other: Node) -> bool:
    """An array enters anew at each use, so only its numbers show that it is the same."""
    if origin(one, (Op.MOVE, Op.CAST)) is origin(other, (Op.MOVE, Op.CAST)):
        return True
    ours, theirs = flow.call.value(one), flow.call.value(other)
    if ours is None or theirs is None or ours.size != theirs.size:
        return False
    return bool((ours.reshape(-1) == theirs.reshape(-1)).all())


def _is_shifted(node: Node) -> bool:
    """As in `values[1:]`, `values[:, t + 1]` and `values[-1]`."""
    written = node.place.node
    if not isinstance(written, ast.Subscript) or node.op not in (Op.INDEX, Op.IDENTITY):
        return False
    for index in written.slice.elts if isinstance(written.slice, ast.Tuple) else [written.slice]:
        match index:
            case ast.Slice(ast.Constant(1), None) | ast.BinOp(_, ast.Add(), ast.Constant(1)):
                return True
    return ast.unparse(written.slice) == "-1"


def _target(estimate: Part, reward: Part, prediction: Part) -> Node:
    """Where the estimate meets the reward, or the last step before the prediction joins it."""
    with_reward, with_prediction = ({edge.head for edge in part.way} for part in (reward, prediction))
    target = estimate.value
    for edge in estimate.way:
        if edge.head in with_prediction:
            break
        target = edge.head
        if target in with_reward:
            break
    return target
