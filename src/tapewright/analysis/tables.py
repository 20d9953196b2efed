"""Tables made by accident: a column met a vector, so that each example is paired with every other."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tapewright.analysis import array_syntax, axes
from tapewright.analysis.axes import LINEAR, SAME_NUMBERS, SUMS, bare, others, tails
from tapewright.analysis.flow import Flow
from tapewright.analysis.lines import Lines
from tapewright.analysis.outside_tables import is_accident_outside, made_at
from tapewright.graph import Edge, Node, Op, downstream, upstream
from tapewright.graph.nodes import Nodes
from tapewright.source.places import Place

_PAIRING = SUMS | {Op.MULTIPLY, Op.DIVIDE, Op.ERROR, Op.CLIP, Op.SELECT, Op.COMPARE, Op.SQUARE}
_ELEMENTWISE = LINEAR | _PAIRING | {Op.LOG, Op.MAP, Op.SQUASH, Op.KEY, Op.OTHER}
_AVERAGING = LINEAR | {Op.SUM, Op.STACK, Op.SELECT}
_MOST_SUSPECTS = 8


class Table(NamedTuple):
    place: Place
    """Of the first operation that made it."""
    node: Node
    """That operation, or for a table from outside the framework the one that uses it."""
    column: Node | None = None
    vector: Node | None = None


class Tables:
    def __init__(self, flow: Flow) -> None:
        self._flow, self._lines = flow, Lines(flow.call)

    def accidents(self) -> Iterator[Table]:
        nodes = [node for node in self._flow.ancestors if node.op in _PAIRING and node.inputs[1:]]
        made = {node: pair for node in nodes if (pair := _column_and_vector(node))}
        # A program that compares a batch with itself works with pairs, and so means its other tables too.
        if any(_origin(column) is _origin(vector) for column, vector in made.values()):
            return
        if any(map(_meets_its_transpose, nodes)):
            return
        inside = downstream(made, self._keeps_table)
        given = {node: data for node in nodes if (data := self._given_table(node, inside))}
        inside = downstream([*inside, *given.values()], self._keeps_table)
        earliest: dict[Place, Node] = {}
        for node in sorted([*made, *given], key=lambda node: node.time):
            earliest.setdefault(node.place, node)
        told: Nodes = {}
        for node in islice(earliest.values(), _MOST_SUSPECTS):
            spread = downstream([node], self._keeps_table)
            if (
                told.keys().isdisjoint(spread)
                and _is_mixed(spread, self._flow.live)
                and self._is_only_averaged(spread, inside)
            ):
                if node in made and self._is_accident(node, *made[node], spread):
                    told |= spread
                    yield Table(self._lines.ran(node), node, *made[node])
                elif node not in made and is_accident_outside(self._flow.call, given[node]):
                    told |= spread
                    yield Table(made_at(given[node]) or self._lines.ran(node), node)

    @cached_property
    def _rows(self) -> Nodes:
        return axes.rows(self._flow.ancestors)

    def _keeps_table(self, edge: Edge) -> bool:
        tail, head = edge.tail, edge.head
        if head not in self._flow.ancestors or head.op not in _ELEMENTWISE or axes.may_transpose(head):
            return False
        if head.op is Op.OTHER and not (head.function or len(head.inputs) == 1):
            return False
        if head.shape is None:
            return head.op not in (Op.MOVE, Op.OTHER)
        return not head.is_single if tail.shape is None else axes.may_be_same(head.shape, tail.shape)

    def _is_only_averaged(self, spread: Nodes, inside: Nodes) -> bool:
        """A table that meets a real one, or whose rows or cells are picked out, is used as a table."""
        ancestors, first = self._flow.ancestors, next(iter(spread))
        rank = len(first.shape or ())
        operands = (tail for node in spread if not node.on_host for tail in tails(node))
        # What meets a target that a network helped to make is no table, whether or not its shape is known.
        is_target = first not in self._flow.live and any(tail in self._rows for tail in tails(first))
        operands = (tail for tail in operands if tail.shape is not None or not is_target)
        if any(tail not in inside and _may_be_table(tail, rank) for tail in operands):
            return False
        ends = [use.head for node in spread for use in node.uses if use.head not in spread]
        ends = [end for end in ends if end in ancestors and not end.is_single]
        if any(end.op is not Op.SUM for end in ends):
            return False
        after = downstream(ends, lambda edge: edge.head in ancestors and not edge.tail.is_single)
        return all(node.op in _AVERAGING or node in spread for node in after)

    def _is_accident(self, node: Node, column: Node, vector: Node, spread: Nodes) -> bool:
        live = self._flow.live
        if _is_weights(column) or _is_weights(vector):
            return False  # the batch is as long as a layer is wide
        if _may_be_levels(column, vector) and vector not in self._rows:
            return False
        met = (tail for each in spread for tail in tails(each) if tail not in spread)
        if node not in live and any(tail in live and tail.shape for tail in met):
            return True  # a target or a weight, which then meets one prediction for each example
        if array_syntax.adds_axis(node.place.node) or (column in live and _has_added_axis(column)):
            return False
        may_rank = column in live and vector in live and node.op in SUMS
        difference = downstream([node], lambda edge: edge.head in spread and edge.tail.op in LINEAR)
        has_margin = any(
            t.is_literal and t.number for each in difference if each.op in SUMS for t in tails(each)
        )
        return not may_rank or (not has_margin and any(map(_measures_error, difference)))

    def _given_table(self, node: Node, inside: Nodes) -> Node | None:
        """A square of data that meets one prediction for each example."""
        size, live = axes.batch_size(node), self._flow.live
        if self._flow.call.observed is None or size in (None, 1) or node.shape != (size, size):
            return None
        square = [tail for tail in tails(node) if tail.shape == node.shape]
        if len(square) != 1 or square[0] in inside or square[0] in live:
            return None
        narrow = (tail for tail in tails(node) if tail.shape in ((size,), (size, 1)))
        return square[0] if any(tail in live and tail in self._rows for tail in narrow) else None


def _column_and_vector(node: Node) -> tuple[Node, Node] | None:
    """Broadcasting aligns last axes, so the examples of the shorter operand fill an axis of one."""
    result = node.shape
    if result is None or len(result) < 2:
        return None
    columns = [tail for tail in tails(node) if tail.shape and len(tail.shape) == len(result)]
    vectors = [tail for tail in tails(node) if tail.shape and len(tail.shape) < len(result)]
    for column, vector in ((column, vector) for column in columns for vector in vectors):
        long, short = column.shape or (), vector.shape or ()
        skipped = next((axis for axis, size in enumerate(short) if size != 1), len(short))
        filled = len(long) - len(short) + skipped
        is_crossed = skipped < len(short) and long[filled] == 1 != long[skipped]
        if is_crossed and axes.may_be_equal(long[skipped], short[skipped]) and result[filled] != 1:
            return column, vector
    return None


def _origin(node: Node) -> Node:
    return bare(node, SAME_NUMBERS | {Op.INDEX})


def _meets_its_transpose(node: Node) -> bool:
    one, other = tails(node)[:2]
    is_column_and_row = one.shape and other.shape and one.shape[::-1] == other.shape != one.shape
    return bool(is_column_and_row) and _origin(one) is _origin(other)


def _is_weights(node: Node) -> bool:
    start = bare(node, LINEAR | {Op.MAP, Op.OTHER})
    return axes.is_parameter(start) and start.shape == node.shape


def _may_be_levels(column: Node, vector: Node) -> bool:
    """Such as bins or quantiles. Only where the sizes are known can it be seen to be as long as the batch."""
    batch, size = axes.batch_size(column), axes.batch_size(vector)
    if batch is None and size is not None:
        return True
    is_scaled = size is None or batch is None
    steps = SAME_NUMBERS | (LINEAR | {Op.OTHER, Op.MAP} if is_scaled else set())
    return any(node.function == "range" for node in upstream([vector], lambda edge: edge.head.op in steps))


def _has_added_axis(column: Node) -> bool:
    if column.op not in (Op.MOVE, Op.INDEX, Op.IDENTITY) or not column.inputs:
        return False
    before = column.inputs[0].tail.shape
    return before is not None and len(before) < len(column.shape or ())


def _may_be_table(node: Node, rank: int) -> bool:
    if node.op is Op.OTHER and not node.inputs and node.shape is not None:
        return False  # filled with one number
    return node.shape is None or (len(node.shape) >= rank and sum(size != 1 for size in node.shape) >= rank)


def _measures_error(node: Node) -> bool:
    is_square = node.op is Op.MULTIPLY and len(set(tails(node))) == 1
    return is_square or node.op in (Op.ERROR, Op.SQUARE) or node.function == "abs"


def _is_mixed(spread: Nodes, live: Nodes) -> bool:
    """The mean of a table of sums is the sum of two means, which does no harm."""
    if next(iter(spread)).op not in SUMS or any(node.op not in LINEAR for node in spread):
        return True
    if any(use.head.op is Op.OTHER for node in spread for use in node.uses):
        return True  # as a norm is
    products = (
        use for node in spread for use in node.uses if use.head in spread and use.head.op is Op.MULTIPLY
    )
    factors = (other for use in products for other in others(use))
    return any(other in live if other.shape is None else not other.is_single for other in factors)
