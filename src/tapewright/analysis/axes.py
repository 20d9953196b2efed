"""What the shapes in a graph show: which values have a row for each example, and what an operation drops."""

from __future__ import annotations

from collections.abc import Container, Iterable

from tapewright.graph import DISCRETE, Edge, Node, Op, Shape, downstream
from tapewright.graph.nodes import Nodes

SAME_NUMBERS = frozenset({Op.IDENTITY, Op.CHOICE, Op.COLLECT, Op.LABEL, Op.RESULT, Op.CAST, Op.MOVE})
SUMS = frozenset({Op.ADD, Op.SUBTRACT})
LINEAR = SAME_NUMBERS | SUMS | {Op.NEGATE, Op.MULTIPLY, Op.DIVIDE}
SOFTMAXES = frozenset({Op.SOFTMAX, Op.LOG_SOFTMAX})
_ENDS_ROWS = DISCRETE | {Op.UNKNOWN, Op.ATTRIBUTE, Op.KEY, Op.CONDITION, Op.GRADIENT}
_MAY_CHANGE_AXES = {Op.MOVE, Op.STACK, Op.SUM, Op.MAX, Op.INDEX, Op.MATMUL, Op.OTHER, Op.IDENTITY}
_LONGEST_ALIAS = 32


def written(shape: Shape) -> str:
    """As Python prints it, with `n` for a batch of unknown size."""
    sizes = [str(size) if size is not None else "?" if axis else "n" for axis, size in enumerate(shape or ())]
    return f"({', '.join(sizes)}{',' * (len(sizes) == 1)})"


def may_be_equal(one: int | None, other: int | None) -> bool:
    return one is None or other is None or one == other


def may_be_same(one: Shape, other: Shape) -> bool:
    return (
        one is not None
        and other is not None
        and len(one) == len(other)
        and all(map(may_be_equal, one, other))
    )


def batch_size(node: Node) -> int | None:
    return node.shape[0] if node.shape else None


def has_classes(node: Node) -> bool:
    """Several examples with several numbers each. With one score each, the rows are the choices of a list."""
    shape = node.shape or ()
    return (len(shape) > 2 or (len(shape) == 2 and shape[1] != 1)) and shape[0] != 1


def tails(node: Node) -> list[Node]:
    return [edge.tail for edge in node.inputs]


def others(edge: Edge) -> list[Node]:
    """The other operands of the edge's head."""
    return [each.tail for each in edge.head.inputs if each is not edge]


def bare(node: Node, through: Container[Op] = SAME_NUMBERS) -> Node:
    """The value behind its other names, types and shapes."""
    for _ in range(_LONGEST_ALIAS):
        if node.op not in through or not node.inputs or (node.op is Op.CHOICE and node.inputs[1:]):
            break
        node = node.inputs[0].tail
    return node


def is_parameter(node: Node) -> bool:
    node = bare(node)
    return node.op is Op.VARIABLE or node.is_weight


def may_transpose(node: Node) -> bool:
    """A move that is told how to move, and leaves the shape as it was, has swapped equal axes."""
    is_told = node.op is Op.MOVE and len(node.inputs) > 1 and node.inputs[1].tail.op is not Op.ASSIGN
    is_square = bool(node.shape) and len(set(node.shape or ())) < len(node.shape or ())
    return node.function == "transpose" or (is_told and is_square and node.shape == tails(node)[0].shape)


def rows(nodes: Iterable[Node]) -> Nodes:
    """The results of a network whose first axis is that of the examples."""
    return downstream(filter(is_layer, nodes), _keeps_rows)


def is_layer(node: Node) -> bool:
    """Examples times weights. With the weights first, as in `W @ X`, the examples are the columns."""
    if node.function == "linear" or any(edge.cut == "predict" for edge in node.inputs):
        return True
    return node.op is Op.MATMUL and [*map(is_parameter, tails(node))] == [False, True]


def _keeps_rows(edge: Edge) -> bool:
    tail, head = edge.tail, edge.head
    if head.op in _ENDS_ROWS or may_transpose(head) or 0 in (head.axes or ()) or head.shape == ():
        return head.op in SOFTMAXES
    if head.shape is None or not tail.shape:
        return head.op not in _MAY_CHANGE_AXES or (head.op is Op.IDENTITY and edge.cut is not None)
    if head.op is Op.MATMUL:  # of two results: within each example if it is batched, and else between them
        return len(head.shape) > 2
    if head.op is Op.MOVE and head.place.node is tail.place.node and len(head.shape) > len(tail.shape):
        return head.shape[-1] == tail.shape[-1]  # a layer unfolds the sequences that it had folded
    is_spread = len(head.shape) > len(tail.shape) and head.op not in _MAY_CHANGE_AXES
    return may_be_equal(head.shape[0], tail.shape[0]) and not is_spread


def drops_rows(node: Node) -> bool:
    """Whether a reduction takes in the first axis of its operand."""
    before, after = node.inputs[0].tail.shape, node.shape
    if not before or before[0] == 1:
        return False
    if node.axes is not None:
        return 0 in node.axes
    if after is None or node.is_single:
        return after is not None
    if after == before[1:] and after[0] == before[0]:  # square, so only the axis itself can tell
        return [other.number for other in tails(node)[1:]] == [0]
    return after in (before[1:], (1, *before[1:]))
