"""Find where gradient flows into a value that is meant to be constant: a target or an advantage.

A program may do that on purpose, so it is no finding. But a patch must never be the cause of it.
"""

from __future__ import annotations

from collections.abc import Callable

from tapewright.flow.events import GradientCall
from tapewright.flow.graph import SOFTMAXES, TOTAL
from tapewright.flow.unfold import Unfolded, Vertex, carries_gradient, downstream, upstream
from tapewright.source.sites import Site

_LOGARITHMS = SOFTMAXES - {"Softmax"} | {"Log"}
_MIXES = {"Add", "AddV2", "Select", "SelectV2", "TensorScatterAdd", "TensorScatterUpdate"}
_MOVES = {"Cast", "ConcatV2", "Identity", "Pack", "StridedSlice", "Unpack"}
_MOVES |= {"ExpandDims", "Reshape", "Squeeze"}
_ERRORS = {"Sub", "SquaredDifference", "SoftmaxCrossEntropyWithLogits"}
_STANDARDISES = {"Neg", "RealDiv", "Sub"}


class Targets:
    def __init__(self, call: GradientCall, graph: Unfolded) -> None:
        sources = graph.find(source.node for source in call.sources)
        self._live = downstream(sources, carries_gradient) & upstream([graph.target], carries_gradient)

    def reached(self) -> set[Site]:
        return {vertex.node.site for vertex in self._live if self._is_reached_at(vertex)}

    def _is_reached_at(self, vertex: Vertex) -> bool:
        sides, site = self._live_inputs(vertex), vertex.node.site

        def is_bootstrapped(side: Vertex) -> bool:
            # Within one library call, such as a cross-entropy, the same shape is only its formula.
            return self._comes_from(
                side, _MOVES, lambda v: v.node.site is not site and self._has_data_added(v)
            )

        if vertex.node.op in _ERRORS and len(sides) == 1:  # only the target is trained
            idle = [edge.tail for edge in vertex.inputs if edge.tail not in sides]
            return is_bootstrapped(sides[0]) and any(map(_is_a_prediction, idle))
        if len(set(sides)) != 2:
            return False
        if vertex.node.op in _ERRORS:  # prediction - (reward + bootstrap)
            return any(map(is_bootstrapped, sides))
        has_logarithm = any(side.node.op in _LOGARITHMS for side in sides)
        if vertex.node.op == "Mul" and has_logarithm and any(map(is_bootstrapped, sides)):
            return True  # (label + bootstrap) * log(prediction)
        if vertex.node.op == "Mul":  # log-probability * (return - value)
            orders = (sides, sides[::-1])
            return any(
                self._is_advantage(one) and not self._is_advantage(other) and self._holds_log(other)
                for one, other in orders
            )
        return False

    def _is_advantage(self, vertex: Vertex) -> bool:
        return self._comes_from(
            vertex, _MOVES | _STANDARDISES, lambda v: v.node.op == "Sub" and self._takes_data(v)
        )

    def _has_data_added(self, vertex: Vertex) -> bool:
        return vertex.node.op in _MIXES and self._takes_data(vertex)

    def _takes_data(self, vertex: Vertex) -> bool:
        """A number beside a whole batch is a constant of the formula, as in `1 - p`, and not data."""
        others = [
            edge.tail for edge in vertex.inputs if edge.tail not in self._live and edge.tail.node.smooth
        ]
        single = all(size == 1 for size in vertex.node.shape or ())
        return any(other.node.shape != () or single for other in others)

    def _holds_log(self, vertex: Vertex) -> bool:
        """A Gaussian log-probability has a square and may have no logarithm."""
        return any(v.node.op in _LOGARITHMS | {"Pow", "Square"} for v in upstream([vertex], carries_gradient))

    def _comes_from(self, vertex: Vertex, through: set[str], test: Callable[[Vertex], bool]) -> bool:
        def passes(vertex: Vertex) -> bool:
            return vertex.is_plumbing or vertex.node.op in through

        return any(map(test, upstream([vertex], lambda edge: edge.tail in self._live and passes(edge.head))))

    def _live_inputs(self, vertex: Vertex) -> list[Vertex]:
        return [edge.tail for edge in vertex.inputs if edge.tail in self._live and edge.carries_gradient]


def _is_a_prediction(vertex: Vertex) -> bool:
    """It comes straight from a layer, with nothing mixed in."""
    behind = upstream([vertex], lambda edge: edge.head.is_plumbing or edge.head.node.op in _MOVES)
    return any(each.node.layer and each.node.op not in _MOVES and not each.is_plumbing for each in behind)


def has_idle_forward_pass(call: GradientCall) -> bool:
    """Whether the tape saw a source being used that then got no gradient.

    That use is the forward pass. An older value of the same source, beside it, is meant to be old.
    """
    idle = {source.node for source in call.sources if source.missing}
    inputs = [parent for node in (call.recording.nodes if call.recording else ()) for parent in node.parents]
    captured = [inner for parent in inputs if parent.op == TOTAL for inner in parent.parents]
    return not idle.isdisjoint(inputs + captured)
