"""Join an entry to the escapes that fed it, through nodes for what was done outside the framework."""

from __future__ import annotations

import ast
import math
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from tapewright.graph import DISCRETE, Node, Op, Unknown, link
from tapewright.record.history import History
from tapewright.record.positions import Stack, Syntax
from tapewright.record.round_trips import Feeds, Hop, RoundTrips, Trip
from tapewright.record.values import ScopeId, Transfer
from tapewright.source.calls import operands
from tapewright.source.places import Place, callee_name

_KEEPS_NUMBERS = {Op.IDENTITY, Op.MOVE, Op.STACK, Op.COLLECT}
_BINARY = {Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE}
_MAX_WORK_PER_GRAPH = 300_000
"""In steps through the source. The program waits while they are taken."""


class Trips:
    """What the source says of round trips. It lasts for a session, and learns as the program runs."""

    def __init__(self, history: History, syntax: Syntax) -> None:
        self.history, self.syntax = history, syntax
        self._round_trips = RoundTrips(syntax)
        self._trips: dict[tuple[Stack, bool], Feeds] = {}
        self._known: dict[Stack, bool] = {}

    def refresh(self) -> None:
        if self._known != (seen := dict(self.history.gives_tensor)):
            self._known = seen
            self._round_trips.learn(seen)
            self._trips.clear()

    @property
    def work(self) -> int:
        return self._round_trips.work

    def to(self, entry: Transfer, most_work: int) -> Feeds:
        key = entry.stack, entry.passed
        if key not in self._trips:
            if self.work >= most_work:
                return Feeds([], is_complete=False)
            self._trips[key] = self._round_trips.escapes_feeding(entry.stack, passed=entry.passed)
        return self._trips[key]

    def may_feed(self, origin: Place, entry: Place) -> bool:
        """Whether what an expression takes in may be computed from the result of another."""
        self.refresh()
        given = (Place(entry.document, operand) for operand in operands(entry.node))
        return any(self._round_trips.may_come_from(each, origin.node) for each in given)

    def is_tested_for_none(self, call: Place) -> bool:
        """Whether the functions that lead to this call compare anything of its result with None."""
        self.refresh()
        tests = [(place, node) for place in call.stack for node in ast.walk(place.scope)]
        return any(
            self._round_trips.may_come_from(Place(place.document, tested), call.node)
            for place, node in tests
            for tested in _compared_with_none(node)
            if not isinstance(place.at(tested).statement.node, ast.Assert)
        )


class Joiner:
    """For the graph of one gradient call."""

    def __init__(
        self, trips: Trips, scope: ScopeId | None, since: int, node_of: Callable[[Transfer], Node]
    ) -> None:
        self._trips, self._scope, self._since, self._node_of = trips, scope, since, node_of
        self._any_escapes = bool(trips.history.escape_stacks)
        self._most_work = trips.work + _MAX_WORK_PER_GRAPH
        self.host_nodes: list[Node] = []
        if self._any_escapes:
            trips.refresh()

    def join(self, entry: Transfer, node: Node) -> None:
        if not self._any_escapes or node.is_literal:
            return
        feeds = self._trips.to(entry, self._most_work)
        found = [(trip, self._escapes(entry, stack)) for stack, trip in feeds.trips]
        found = [(trip, escapes) for trip, escapes in found if escapes]
        # Both arguments of a call may have come from outside. One that came back unchanged shows its origin.
        same = [(t, [e for e in each if _is_same(e, entry)]) for t, each in found if _keeps_numbers(t)]
        operands: dict[tuple[Node, ast.AST, Op], list[Node]] = {}
        for trip, escapes in [(trip, each) for trip, each in same if each] or found:
            origins, operand = list(map(self._node_of, escapes)), node
            for hop in trip:
                if (key := (operand, hop.place.node, hop.op)) not in operands:
                    operands[key] = self._operation(hop, operand, origins[0])
                operand = operands[key][min(hop.slot, len(operands[key]) - 1)]
            for origin in origins:
                link(origin, operand)
        if not found and not feeds.is_complete:
            reason = "takes a value that has too many possible origins to follow"
            node.unknown = Unknown(node.place, reason, may_hold_sources=True)
        if not found:
            self._join_by_value(entry, node)

    def _escapes(self, entry: Transfer, stack: Stack) -> list[Transfer]:
        escapes = self._trips.history.escapes_before(entry, stack)
        # One call can take a value out and put it back, but a library call does much else besides.
        if stack is entry.stack:
            escapes = [each for each in escapes if entry.shape != () and each.sample == entry.sample]
        same = [escape for escape in escapes if _is_same(escape, entry)]
        in_this_pass = [each for each in escapes if self._scope in each.tapes and each.time >= self._since]
        return same or in_this_pass or escapes

    def _operation(self, hop: Hop, result: Node, origin: Node) -> list[Node]:
        """Gives its operands. When it ran is not known, so it takes the time of the escape."""

        def made(op: Op, place: Place) -> Node:
            self.host_nodes.append(Node(op, place, origin.time, origin.recorded, on_host=True))
            return self.host_nodes[-1]

        operation = made(hop.op, hop.place)
        operation.smooth = hop.op not in DISCRETE and hop.op is not Op.KEY
        link(operation, result)
        if hop.op not in _BINARY:
            slots = [made(Op.CHOICE, hop.place)]
        else:
            slots = [made(Op.CHOICE, hop.place.at(written)) for written in operands(hop.place.node)]
        for slot, operand in enumerate(slots):
            operand.number = _number(operand.place.node)
            operand.is_literal = operand.number is not None
            link(operand, operation, slot)
        return slots

    def _join_by_value(self, entry: Transfer, node: Node) -> None:
        """The source shows no way back, as through a file, but the very same number left earlier."""
        if entry.passed and entry.sample is not None and entry.sample % 0.25:
            for escape in self._by_value.get((entry.sample, entry.shape), ()):
                if escape.time < entry.time:
                    node.unknown = Unknown(
                        node.place, "takes a value back by a way that the source does not show"
                    )
                    link(self._node_of(escape), node, certain=False)

    @cached_property
    def _by_value(self) -> dict[object, list[Transfer]]:
        escapes = defaultdict(list)
        for escape in self._trips.history.escapes:
            escapes[escape.sample, escape.shape].append(escape)
        return dict(escapes.items())


def is_literal(entry: Transfer, place: Place) -> bool:
    """Whether it is a number that the expression spells out, like the epsilon in `x + 1e-8`."""
    if entry.shape != () or entry.sample is None:
        return False
    numbers = [_number(part) for part in ast.iter_child_nodes(place.node)]
    numbers += [0] if callee_name(place.node) == "sum" else []
    return any(n is not None and math.isclose(n, entry.sample, rel_tol=1e-6) for n in numbers)


def _number(node: ast.AST) -> float | None:
    match node:
        case ast.Constant(int() | float() as number) if abs(number) < 1e300:
            return float(number)
        case ast.UnaryOp(ast.USub(), operand) if (negated := _number(operand)) is not None:
            return -negated
    return None


def _keeps_numbers(trip: Trip) -> bool:
    return all(hop.op in _KEEPS_NUMBERS for hop in trip)


def _is_same(escape: Transfer, entry: Transfer) -> bool:
    if escape.sample is None or entry.sample is None or escape.shape != entry.shape:
        return False
    return math.isclose(escape.sample, entry.sample, rel_tol=1e-6)


def _compared_with_none(node: ast.AST) -> list[ast.expr]:
    sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
    others = [side for side in sides if not (isinstance(side, ast.Constant) and side.value is None)]
    return others if len(others) < len(sides) else []
