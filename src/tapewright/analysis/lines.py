"""The one place that chooses the line to point at."""

from __future__ import annotations

import ast

from tapewright.graph import Edge, GradientCall, Node, Op, upstream
from tapewright.source import definitions
from tapewright.source.places import NOWHERE, Place

_RUNS_ONCE = ("build", "__init__")
_CALLED_AS_A_LAYER = ("call", "forward", "__call__")


class Lines:
    """The user's source, as seen from one gradient call."""

    def __init__(self, call: GradientCall) -> None:
        self._call = call
        opened = self._known(call.scope.place).statement if call.scope else call.place
        self.block = opened if isinstance(opened.node, ast.With) else None
        """The `with` statement of the scope, unless a library holds it."""

    def of_cut(self, rule: str, edge: Edge) -> Place:
        if rule == "outside-tape":
            return self.to_move(edge.head)
        return self.built(_before_the_loss(edge.head)) if rule == "zero-gradient-op" else self.ran(edge.head)

    def ran(self, node: Node) -> Place:
        """Where an operation is written: for one that a model replays, that is where its layer was built."""
        is_replayed = node.layer and node.layer.replayed
        return self.built(node) if is_replayed else self._known(node.cut_at or node.place)

    def built(self, node: Node) -> Place:
        return self._known(node.layer.built if node.layer and node.layer.built else node.place)

    def to_move(self, node: Node) -> Place:
        """The work as the function that holds the scope sees it, since that is what can be moved."""
        stack = self._known(node.called_at or node.place).stack
        if pause := node.paused_at:
            is_in_block = isinstance(pause.statement.node, ast.With)
            beside = [place for place in stack if place.scope is pause.scope and is_in_block]
            return beside[-1] if beside else pause
        names = [getattr(place.scope, "name", None) for place in stack]
        if any(name in _RUNS_ONCE for name in names):
            return stack[-1]
        if beside := [place for place in stack if self.is_beside_block(place)]:
            return beside[-1]
        inside_layer = [depth for depth, name in enumerate(names) if name in _CALLED_AS_A_LAYER]
        return stack[max(inside_layer[0] - 1, 0) if inside_layer else -1]

    def is_beside_block(self, place: Place) -> bool:
        return self.block is not None and place.scope is self.block.scope

    def in_block(self, place: Place) -> Place:
        """As the function that holds the scope sees it, if it ran from there."""
        return next(filter(self.is_beside_block, reversed(place.stack)), place)

    def flow_end(self, end: Node) -> Place:
        """One head of a model is named by its layer. If nothing of a call is used, the call is named."""
        is_partly_used = any(node.place == end.place for node in upstream([self._call.graph.target]))
        return self._known(end.place) if self.block and not is_partly_used else self.ran(end)

    def made(self, source: Node) -> Place:
        return self.built(source) if source.op is Op.VARIABLE else self._known(as_passed(source).place)

    def made_apart(self, source: Node, others: list[Node]) -> Place:
        """The outermost call that made none of the others, so that a block of layers is named once."""
        made = self.made(source)
        shared = {place for other in others for place in self.made(other).stack}
        return next((place for place in made.stack if shared and place not in shared), made)

    @property
    def choice_of_sources(self) -> Place:
        call = self._call
        return call.sources_argument if call.implies_sources and call.sources_argument else call.place

    def list_read(self) -> Place:
        """Where the list of sources was taken."""
        place = self._call.sources_argument or self._call.place
        if isinstance(place.node, ast.Name):
            found = definitions.reaching(place, place.node.id)[0]
            found = found or definitions.of_name(place.node.id, place.document.tree.body)
        elif isinstance(place.node, ast.Attribute):
            found = definitions.of_attribute(place.node.attr, place.document)
        else:
            found = []
        return place.at(found[0].value) if found else place

    def _known(self, place: Place) -> Place:
        return self._call.place if place is NOWHERE else place


def as_passed(node: Node) -> Node:
    """For the argument of a compiled function: what its caller gave it."""
    while node.op is Op.IDENTITY and node.name == "argument" and node.inputs:
        node = node.inputs[0].tail
    return node


def _before_the_loss(node: Node) -> Node:
    """A library's loss may take the logits from behind a model's last layer, which is then the culprit."""
    layer = node
    while node.op is Op.CROSS_ENTROPY and layer.inputs and not (layer.layer and layer.layer.built):
        layer = layer.inputs[0].tail
        if layer.called_at or layer.on_host:
            break
    return layer if layer.layer else node
