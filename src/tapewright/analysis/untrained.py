"""Weights that shape a loss and that were never changed: which of them were meant to be trained."""

from __future__ import annotations

import ast

from tapewright.analysis.flow import Flow
from tapewright.graph import Edge, Node, Op, carries_gradient, downstream, upstream
from tapewright.source.changes import loops_around
from tapewright.source.definitions import definitions_in
from tapewright.source.places import Place, callee_name, last_name

_JOINS_A_NETWORK = (Op.MATMUL, Op.STACK)
_ERRORS = (Op.SQUARE, Op.ERROR, Op.CROSS_ENTROPY, Op.SELECT)
_SUMS = (Op.ADD, Op.SUM, Op.MOVE, Op.IDENTITY, Op.CAST, Op.RESULT, Op.NEGATE)


def meant_to_be_trained(flow: Flow, weights: list[Node]) -> list[Node]:
    """A teacher, a target and a prior are only compared with a prediction, or added to it."""
    sources = [node for node in flow.nodes(flow.connected) if node.op is Op.VARIABLE]
    weights = [weight for weight in weights if not is_given(weight) and not _runs_for_inference(weight)]
    if not sources or not weights:
        return []
    apart = downstream(weights, lambda edge: edge.carries_gradient and edge.head not in flow.live)
    apart = {node: None for node in apart if node in flow.gets_gradient}
    terms = upstream([flow.target], _sums_up)
    joins = [node for node in apart if node.op in _ERRORS and node in terms]
    joins += [
        edge.tail
        for node in apart
        for edge in node.uses
        if edge.head in flow.live and _joins(edge.head, node)
    ]
    behind = upstream(joins, carries_gradient)
    # With no layer among the sources, the program shapes an input for a network that is meant to stay.
    trains_layers = any(node.layer for node in sources)
    compared = upstream([edge.tail for edge in flow.roles.targets])
    return [
        w for w in weights if (w in behind and trains_layers if w.layer else w not in compared or w in behind)
    ]


def shapes_an_input(flow: Flow) -> bool:
    """Whether the gradient goes through layers, and none of the sources is a layer's weight."""
    sources = flow.nodes(flow.connected)
    is_weight = (node.layer or any(e.head.layer and e.slot for e in node.uses) for node in sources)
    return not any(is_weight) and any(node.layer for node in flow.other_weights)


def _sums_up(edge: Edge) -> bool:
    return edge.head.op in _SUMS or (edge.head.op in (Op.MULTIPLY, Op.DIVIDE) and bool(edge.head.is_single))


def _joins(head: Node, tail: Node) -> bool:
    """Whether a live value meets this one as a network's own parts do."""
    is_weight = tail.op is Op.MOVE and any(edge.tail.is_weight for edge in tail.inputs)
    is_weight |= tail.is_weight and head.layer is not None
    return head.op in _JOINS_A_NETWORK or is_weight or _is_looked_up(tail, head)


def _is_looked_up(tail: Node, head: Node) -> bool:
    """One embedding times another."""
    while tail.op in (Op.MOVE, Op.IDENTITY, Op.CAST) and tail.inputs:
        tail = tail.inputs[0].tail
    return head.op is Op.MULTIPLY and tail.op is Op.INDEX and tail.layer is not None


def is_given(weight: Node) -> bool:
    """Whether it starts from data, as a pretrained table does, and not from a draw or a constant."""
    if not weight.layer:
        first = weight.place.argument(0, "initial_value", "initializer")
        return first is None or _names_data(first.node)
    reads = (edge.head for edge in weight.uses)
    firsts = [edge.tail for read in reads for edge in read.inputs if edge.tail.op is Op.COPY]
    entries = (node for node in upstream(firsts) if not node.inputs)
    return any(node.smooth and node.shape == weight.shape and node.op is Op.CHOICE for node in entries)


def _names_data(value: ast.AST) -> bool:
    match value:
        case ast.Call(ast.Attribute(ast.Name(), "numpy" | "copy" | "astype" | "read_value")):
            return True
        case ast.Call(
            ast.Attribute(attr="constant" | "array" | "convert_to_tensor" | "cast" | "identity"), [first, *_]
        ):
            return _names_data(first)
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _names_data(left) or _names_data(right)
    return isinstance(value, ast.Name | ast.Attribute | ast.Subscript)


def _runs_for_inference(weight: Node) -> bool:
    calls = (place.node for edge in weight.uses for place in edge.head.place.stack)
    keywords = (keyword for call in calls if isinstance(call, ast.Call) for keyword in call.keywords)
    return any(each.arg == "training" and getattr(each.value, "value", None) is False for each in keywords)


def lost_step(call: Place) -> Place | None:
    """A statement after the call that takes a multiple of its result from something, as a descent does."""
    names = {
        name.id for name in ast.walk(call.statement.node) if _is_stored(name) and isinstance(name, ast.Name)
    }
    later = [n for n in ast.walk(call.scope) if isinstance(n, ast.stmt) and n.lineno > call.node.lineno]
    for statement in sorted(later, key=lambda node: node.lineno):
        parts = [statement] if not hasattr(statement, "body") else []
        for node in [statement, *(inner for part in parts for inner in ast.walk(part))]:
            for each in definitions_in(node):
                if isinstance(each.target, ast.Name) and _mentions(each.value, names):
                    names.add(each.target.id)
        for node in (inner for part in parts for inner in ast.walk(part)):
            match node:
                case ast.BinOp(op=ast.Sub(), right=step) | ast.AugAssign(op=ast.Sub(), value=step):
                    if (
                        isinstance(step, ast.BinOp)
                        and isinstance(step.op, ast.Mult)
                        and _mentions(step, names)
                    ):
                        return call.at(statement)
    return None


def rebinding_step(call: Place) -> Place | None:
    """A later `w = w - ...` whose step is made of an attribute of `w`, as its gradient is."""
    for place in reversed(call.stack):
        for node in ast.walk(place.scope):
            match node:
                case ast.Assign([ast.Name(name)], ast.BinOp(start, ast.Sub() | ast.Add(), step)):
                    owners = [part.value for part in ast.walk(step) if isinstance(part, ast.Attribute)]
                    is_own = name in map(last_name, owners) and _mentions(start, {name})
                    if is_own and node.lineno > place.node.lineno:
                        return place.at(node)
    return None


def is_tried_out(flow: Flow, restore: Place) -> bool:
    """Whether the loop that restores a network also runs it apart from training, to see what one step did."""
    callee = getattr(restore.node, "func", None)
    network = last_name(callee.value) if isinstance(callee, ast.Attribute) else None
    training = {each.node for place in {node.place for node in flow.ancestors} for each in place.stack}
    calls = (n for loop in loops_around(restore)[:1] for n in ast.walk(loop) if isinstance(n, ast.Call))
    return network is not None and any(
        network in map(last_name, [call.func, *call.args])
        or (callee_name(call) in ("evaluate", "predict") and _mentions(call.func, {network}))
        for call in calls
        if call not in training
    )


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _mentions(node: ast.AST, names: set[str]) -> bool:
    return any(isinstance(part, ast.Name) and part.id in names for part in ast.walk(node))
