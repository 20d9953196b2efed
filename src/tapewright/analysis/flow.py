"""Where the gradient of one call gets to. Every other part of the analysis starts from these facts."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from tapewright.analysis.roles import Roles
from tapewright.graph import GradientCall, Node, Op, Source, carries_gradient, downstream, upstream
from tapewright.graph.nodes import Nodes


class Flow:
    def __init__(self, call: GradientCall) -> None:
        self.call, self.target = call, call.graph.target
        self.gets_gradient = upstream([self.target], carries_gradient)
        """Every doubt counts in favour of a node."""
        self.unseen = [
            node
            for node in self.gets_gradient
            if node.unknown and node.unknown.may_use_sources and node.recorded is not False
        ]
        """Code that is not in view and that took part, so that any source may have a gradient."""
        self.connected = [source for source in call.sources if self._is_connected(source)]
        self.live = downstream([*self.nodes(self.connected), *self.unseen], carries_gradient)
        """What may carry a gradient back to a source."""

    def node(self, source: Source) -> Node:
        return self.call.graph.sources[source]

    def nodes(self, sources: Iterable[Source]) -> list[Node]:
        return list(map(self.node, sources))

    def is_reached(self, source: Source) -> bool:
        return self.node(source) in self.gets_gradient

    def is_used(self, source: Source) -> bool:
        return self.node(source) in self.ancestors

    @cached_property
    def ancestors(self) -> Nodes:
        """The target, and all that it was computed from in any way."""
        return upstream([self.target], lambda edge: edge.head.op is not Op.ATTRIBUTE or edge.carries_gradient)

    @cached_property
    def computed(self) -> Nodes:
        """What was computed from the sources in any way. A setting of a model is not its output."""
        return downstream(self.nodes(self.call.sources), lambda edge: edge.head.op is not Op.ATTRIBUTE)

    @cached_property
    def other_weights(self) -> list[Node]:
        """The weights that are no sources, and that the gradient would reach."""
        own = set(self.nodes(self.call.sources))
        return [node for node in self.gets_gradient if node.is_weight and node not in own]

    @cached_property
    def live_for_others(self) -> Nodes:
        return downstream(self.other_weights, carries_gradient)

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.call.graph, stop_shows_intent=self.call.stop_shows_intent)

    def is_unwatched(self, source: Source) -> bool:
        """Whether the target was computed from the source while the scope was not following it."""
        node, scope = self.node(source), self.call.scope
        if source.is_derived:
            return True
        if node.smooth and node.watched_at == ():
            return False
        if scope is None or not self.is_used(source):
            return False
        if not node.smooth:
            return True
        if scope.unknown:
            return False
        if node.watched_at is not None:
            same = downstream([node], lambda edge: not edge.head.is_operation)
            uses = [e.head for each in same for e in each.uses if e.head not in same and e.head.recorded]
            return self.target not in same and bool(uses) and all(use.time < node.watched_at for use in uses)
        # What a scope computes from something that it watches is watched too.
        behind = upstream([node], lambda edge: edge.head.recorded is not False and not edge.cut)
        return all(each.watched_at is None for each in behind)

    def _is_connected(self, source: Source) -> bool:
        if self.call.observed and not self.call.gives_zeros:
            return not source.missing and self.is_reached(source)
        return self.is_reached(source) and not self.is_unwatched(source)
