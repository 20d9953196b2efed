"""What each value is for: a prediction, a target, an advantage or a snapshot.

Roles are given once, from normal forms. The choice of blame, the judging of terms and `fix` all read these.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cached_property

from tapewright.analysis.normal_form import LINEAR, SUMS, Summand, summands
from tapewright.graph import Edge, Graph, Node, Op, carries_gradient, downstream, upstream
from tapewright.graph.nodes import Nodes

Way = list[Edge]

_ERRORS = {Op.ERROR, Op.CROSS_ENTROPY}
_LOGARITHMS = {Op.LOG, Op.LOG_SOFTMAX, Op.CROSS_ENTROPY}
_HANDS_ON = {Op.INDEX, Op.SELECT, Op.SCATTER, Op.CHOICE, Op.ASSIGN}
_LARGEST_SUM = 64


class Roles:
    def __init__(self, graph: Graph, *, stop_shows_intent: bool = True) -> None:
        self._graph, self.stop_shows_intent = graph, stop_shows_intent
        starts = [n for n in graph.nodes if n.is_weight or n.op is Op.VARIABLE] + [*graph.sources.values()]
        self._computed = downstream(starts)
        self.predicted = downstream(starts, _keeps_a_prediction)
        """What comes straight from a model, and not by way of a store, a choice or an environment."""
        self.bootstraps: set[Edge] = set()
        """Where a model's output is discounted and added to data, as the next value is to a reward."""
        self.targets: dict[Edge, Node] = {}
        """Those of the bootstraps that are then compared with a prediction, each with that prediction."""
        self._carried: dict[Node, set[Edge]] = {}
        for node in sorted(self._computed, key=lambda node: node.time):
            self._follow(node)

    def prediction_opposite(self, way: Way) -> Node | None:
        """If this is the target's side of an error: the other side."""
        return next((self.targets[edge] for edge in way if edge in self.targets), None)

    def is_target(self, way: Way) -> bool:
        return any(edge in self.targets or edge.head.op is Op.LABEL for edge in way)

    def is_weighting(self, way: Way) -> bool:
        """Whether the value, once cut, only says how much another model output counts."""
        start = first_break(way)
        return start is not None and any(map(self.weighs, way[way.index(start) :]))

    def weighs(self, edge: Edge) -> bool:
        """Whether this factor is the constant of a product of two outputs, as in a policy gradient."""
        if edge.head.op is not Op.MULTIPLY:
            return False
        others = (each.tail for each in edge.head.inputs if each is not edge and each.tail in self._outputs)
        return any(self._claim(edge.tail) < self._claim(other) for other in others)

    def leaks(self, live: Container[Node]) -> Iterator[Node]:
        """The `live` targets and advantages: gradient flows into them, though they are meant as constants."""
        yield from (edge.head for edge in self.targets if edge.tail in live and edge.head in live)
        for product in (node for node in self._graph.nodes if node.op is Op.MULTIPLY and node in live):
            sides = [edge.tail for edge in product.inputs if edge.tail in live and edge.carries_gradient]
            others = [side for side in sides if not self._is_advantage(side, live)]
            if len(set(sides)) == 2 and len(others) == 1 and others[0] in self._log_probabilities:
                yield product

    def _follow(self, node: Node) -> None:
        """Nodes come in the order of their making, so each knows which of its inputs hold a bootstrap."""
        if node.op in LINEAR and (node is self._graph.target or not all(map(self._is_within_sum, node.uses))):
            self._follow_sum(node)
        held = {edge for each in node.inputs for edge in self._carried.get(each.tail, ())}
        if held and node.op in _HANDS_ON:
            self._carried.setdefault(node, set()).update(held)
        elif held and (node.op in _ERRORS or node.op is Op.MULTIPLY):
            for other in (edge.tail for edge in node.inputs if edge.tail not in self._carried):
                if other in self.predicted and (node.op in _ERRORS or other.op in _LOGARITHMS):
                    self.targets.update(dict.fromkeys(held, other))

    def _is_within_sum(self, edge: Edge) -> bool:
        head = edge.head
        if head.op in SUMS or head.op not in LINEAR:
            return head.op in SUMS
        return sum(each.tail in self._computed for each in head.inputs) == 1

    def _follow_sum(self, whole: Node) -> None:
        parts = summands(whole, self._computed, limit=_LARGEST_SUM)
        held = {part: set(self._carried.get(part.value, ())) for part in parts if part.edge}
        for part in self._bootstraps(parts):
            assert part.edge
            self.bootstraps.add(part.edge)
            held[part].add(part.edge)
        predictions = [part for part in held if not held[part] and part.value in self._computed]
        for part, edges in held.items():
            rivals = (other for other in predictions if other.weight.opposes(part.weight))
            opposite = next((other.value for other in rivals if not _is_reduced_apart(part, other)), None)
            if edges and opposite and whole is not self._graph.target:  # the loss's own terms are no error
                self.targets.update(dict.fromkeys(edges, opposite))
            elif edges:
                self._carried.setdefault(whole, set()).update(edges)

    def _bootstraps(self, parts: list[Summand]) -> list[Summand]:
        data = [part for part in parts if self._is_data(part)]
        pairs = [(p, d) for p in parts if p.value in self._computed for d in data if d is not p]
        discounted = [part for part, datum in pairs if part.weight.is_smaller(datum.weight)]
        # With no discount only the sign tells `reward + next` from `label - prediction`.
        added = (p for p, d in pairs if not p.weight.opposes(d.weight) and d.value.op is not Op.NEGATE)
        return discounted or [part for part in added if part.value in self.predicted]

    def _is_data(self, part: Summand) -> bool:
        """Added by the program itself: no library's layer makes a target."""
        is_added = any(edge.head.op in (Op.ADD, Op.SUBTRACT) and not edge.head.layer for edge in part.way)
        value = part.value
        fills_a_variable = value.op in (Op.COPY, Op.ASSIGN) and not value.on_host  # as a bias's zeros do
        return is_added and value not in self.predicted and not value.is_literal and not fills_a_variable

    def _is_advantage(self, node: Node, live: Container[Node], *, through_cuts: bool = False) -> bool:
        """A return less a predicted value, perhaps divided by its own spread."""
        while node.op in (Op.DIVIDE, Op.INDEX) and node.inputs:
            node = node.inputs[0].tail
        parts = summands(node, self._computed, limit=_LARGEST_SUM)
        values = [part for part in parts if part.value in live and (through_cuts or not part.is_cut)]
        returns = [part for part in parts if part not in values]
        returns = [part for part in returns if not part.value.is_literal or node.is_single]
        return any(value.weight.opposes(other.weight) for value in values for other in returns)

    def _claim(self, factor: Node) -> int:
        """On a product's gradient. A log-probability has the best, and a return less a value has none."""
        if factor in self._logarithms:
            return 1
        return -1 if self._is_advantage(factor, self._outputs, through_cuts=True) else 0

    @cached_property
    def _outputs(self) -> Nodes:
        """Unlike `predicted`, it holds what was collected in a list, step by step."""
        return downstream((node for node in self._graph.nodes if node.is_weight), _keeps_an_output)

    @cached_property
    def _logarithms(self) -> Container[Node]:
        """And what is made of them, cut or not."""
        return downstream((node for node in self._outputs if node.op in _LOGARITHMS), _keeps_an_output)

    @cached_property
    def _log_probabilities(self) -> Container[Node]:
        """That of a Gaussian has a square, and may have no logarithm."""
        marks = [node for node in self._graph.nodes if node.op in _LOGARITHMS or node.op is Op.SQUARE]
        return downstream(marks, carries_gradient)


def _is_reduced_apart(part: Summand, other: Summand) -> bool:
    """A target is compared element by element. The union in `sum(y + p) - overlap` is summed up first."""
    theirs = {edge.head for edge in other.way}
    ops = [edge.head.op for edge in part.way if edge.head not in theirs]
    return Op.ADD in ops and Op.SUM in ops[len(ops) - ops[::-1].index(Op.ADD) :]


def _keeps_a_prediction(edge: Edge) -> bool:
    """What was stored, or came out of a choice or an environment, is data."""
    head = edge.head
    is_processed = head.on_host and head.op is Op.OTHER and edge.cut is None
    return edge.certain and head.smooth and head.op not in (Op.COLLECT, Op.UNKNOWN) and not is_processed


def _keeps_an_output(edge: Edge) -> bool:
    """A reward is no output of the policy, though it follows from the chosen action."""
    head = edge.head
    return edge.certain and head.smooth and head.op not in (Op.ATTRIBUTE, Op.CONDITION, Op.UNKNOWN)


def first_break(way: Way) -> Edge | None:
    return next((edge for edge in way if not edge.carries_gradient), None)


def is_snapshot(way: Way) -> bool:
    """Whether the value is from before this forward pass."""
    start = first_break(way)
    return start is not None and start.head.recorded is False


def is_choice(way: Way) -> bool:
    """Whether the way leads through something like a chosen action."""
    return any(edge.is_discrete or edge.head.op is Op.CONDITION for edge in way)


def is_experience(way: Way) -> bool:
    """Whether the way leads through acting: a choice, or code such as an environment, before this pass."""
    unseen = any(edge.head.op is Op.UNKNOWN and edge.head.recorded is False for edge in way)
    return is_snapshot(way) and (is_choice(way) or unseen)


def is_stopped(way: Way) -> bool:
    """On purpose."""
    return any(edge.cut == "stop-gradient" for edge in way)


def is_guessed(way: Way) -> bool:
    return not all(edge.certain for edge in way)


def meets(way: Way, live: Container[Node], ops: Container[Op]) -> bool:
    """Whether the cut value goes on to meet a live one, element by element."""
    start = first_break(way)
    return any(
        other is not edge and other.tail in live and (edge.head.is_single or not other.tail.is_single)
        for edge in (way[way.index(start) :] if start else ())
        if edge.head.op in ops
        for other in edge.head.inputs
    )


def is_computed_from(node: Node, other: Node) -> bool:
    return other in upstream([node])
