"""Unfold the record behind one gradient into the graph that the analysis reads.

Calls are replaced by their bodies, and every entry is joined to the escapes that may have fed it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from tapewright.graph import Graph, LayerUse, Node, Op, Source, Unknown, link
from tapewright.graph.ops import host_op
from tapewright.record import joining, values
from tapewright.record.events import GradientEvent
from tapewright.record.joining import Joiner, Trips
from tapewright.record.values import ARGUMENT, ENTRY, ESCAPE, Body, Call, Copy, Transfer, Value, Variable
from tapewright.source.places import callee_name

_OWN_KINDS = {
    **dict.fromkeys([ARGUMENT, values.TOTAL], Op.IDENTITY),
    values.CALL: Op.RESULT,
    values.COPY: Op.ASSIGN,
    ENTRY: Op.CHOICE,
    values.GRADIENT: Op.GRADIENT,
    values.VARIABLE: Op.VARIABLE,
}


@dataclass(eq=False, repr=False, slots=True)
class _Frame:
    """One run of a traced graph."""

    call: Call
    node: Node
    outer: _Frame | None
    body: Body


class Unfolding:
    def __init__(self, event: GradientEvent, trips: Trips, *, is_shallow: bool = False) -> None:
        """A shallow one enters no compiled function and follows nothing outside the framework."""
        self._event, self._syntax, self._is_shallow = event, trips.syntax, is_shallow
        self._scope = event.recording.tape if event.recording else None
        self._kinds = {**event.framework.kinds, **_OWN_KINDS}
        self._weight_shapes = {source.shape for source in event.sources if source.is_variable}
        self._nodes: dict[tuple[Value, _Frame | None], Node] = {}
        self._frames: dict[tuple[int, Body, _Frame | None], _Frame] = {}
        self._pending: list[tuple[Value, _Frame | None, Node]] = []
        self._joiner = Joiner(trips, self._scope, event.since, lambda escape: self._node(escape, None))

    def graph(self, sources: Mapping[Source, Value], also: Iterable[Value] = ()) -> Graph:
        target = self._node(self._event.target, None)
        found = {source: self._node(value, None) for source, value in sources.items()}
        for value in also:
            self._node(value, None)
        while self._pending:
            self._connect(*self._pending.pop())
        return Graph(target, [*self._nodes.values(), *self._joiner.host_nodes], found)

    def includes(self, value: Value) -> bool:
        return (value, None) in self._nodes

    @cached_property
    def values(self) -> dict[Node, Value]:
        return {node: value for (value, _), node in self._nodes.items()}

    def nodes_of(self, value: Value) -> list[Node]:
        return self._by_value.get(value, [])

    @cached_property
    def _by_value(self) -> dict[Value, list[Node]]:
        found = defaultdict(list)
        for node, value in self.values.items():
            found[value].append(node)
        return found

    def _node(self, value: Value, frame: _Frame | None) -> Node:
        while (
            frame
            and value.body is not frame.body
            and not (value.op == ARGUMENT and value in frame.body.inputs)
        ):
            frame = frame.outer  # captured from further out
        if (value, frame) not in self._nodes:
            node = self._nodes[value, frame] = self._describe(value, frame)
            self._pending.append((value, frame, node))
        return self._nodes[value, frame]

    def _describe(self, value: Value, frame: _Frame | None) -> Node:
        place_of, recording = self._syntax.place, self._event.recording
        recorded = self._scope is None or self._scope in value.tapes or bool(frame and frame.node.recorded)
        if value.cut and value.time < self._event.since:
            recorded = False  # as an action is, which was chosen before this forward pass
        time = (*frame.node.time[:1], value.time) if frame else (value.time,)
        node = Node(self._kinds.get(value.op, Op.OTHER), place_of(value.stack), time, recorded, value.op)
        node.shape, node.smooth, node.axes = value.shape, value.smooth, value.axes
        node.function = self._event.framework.functions.get(value.op, "")
        node.called_at = (frame.node.called_at or frame.node.place) if frame else None
        node.cut_at = place_of(value.cut_stack) if value.cut_stack else None
        node.paused_at = place_of(value.paused_at) if value.paused_at and value.paused_at.frames else None
        if layer := value.layer:
            built = place_of(layer.built) if layer.built and layer.built.frames else None
            node.layer = LayerUse(layer.name, built, layer.replayed)
        if recording and value in recording.watched:
            node.watched_at = (recording.watched[value][0],)
        if isinstance(value, Variable):
            node.name, node.is_weight = value.name, value.trainable and value.is_weight
            if value.trainable and (recording is None or recording.watches_variables):
                node.watched_at = ()
        elif isinstance(value, Transfer) and value.op == ESCAPE:
            node.op, node.on_host = host_op(callee_name(node.place.node) or "numpy"), True
        elif isinstance(value, Transfer):
            node.number = value.sample if value.shape == () else None
            node.is_literal = joining.is_literal(value, node.place)
        elif isinstance(value, Copy) and value.initial:
            node.op = Op.COPY
        elif value.is_summary and node.is_operation:
            node.op, node.unknown = Op.OTHER, Unknown(node.place, "is too old for its history to be kept")
        elif isinstance(value, Call) and not value.bodies:
            node.op, node.unknown = (
                Op.OTHER,
                Unknown(node.place, "runs a graph whose inside was not recorded", value.hides_variables),
            )
        return node

    def _connect(self, value: Value, frame: _Frame | None, head: Node) -> None:
        if self._is_shallow:
            self._connect_shallowly(value, head)
        elif isinstance(value, Call) and value.bodies:
            for body in value.bodies:
                # The results of one call share their tuple of arguments, and so share a frame.
                inner = self._frames.setdefault(
                    (id(value.arguments), body, frame), _Frame(value, head, frame, body)
                )
                link(self._node(body.outputs[value.index], inner), head)
        elif frame and value.op == ARGUMENT and value in frame.body.inputs:
            self._bind(value, head, frame)
        elif isinstance(value, Transfer) and value.op == ENTRY:
            self._joiner.join(value, head)
            head.is_literal |= not value.passed and not head.inputs
        else:
            for index, parent in enumerate(value.parents):
                if not self._is_weight_sync(parent, frame):
                    # Among whole numbers only the first step is a fault, but a first copy cuts any type.
                    counts = not isinstance(parent, Copy) if isinstance(value, Copy) else parent.smooth
                    link(
                        self._node(parent, frame),
                        head,
                        index,
                        self._cut(value, index, head) if counts else None,
                    )

    def _connect_shallowly(self, value: Value, head: Node) -> None:
        parents = value.parents if head.recorded or value.op in (ARGUMENT, values.TOTAL) else ()
        if isinstance(value, Call) and (value.loops or len(value.bodies) > 1):  # recorded from inside
            parents, head.op = tuple(body.outputs[value.index] for body in value.bodies), Op.IDENTITY
        elif head.op is Op.MOVE and not parents[1:] and parents and parents[0].op != values.VARIABLE:
            head.op = Op.IDENTITY  # a graph passes its results through one
        for parent in parents:
            link(self._node(parent, None), head)

    def _bind(self, argument: Value, head: Node, frame: _Frame) -> None:
        call, index = frame.call, frame.body.inputs[argument]
        link(
            self._node(call.arguments[index] if index < len(call.arguments) else argument, frame.outer), head
        )
        if call.loops:
            link(self._node(frame.body.outputs[index], frame), head)

    def _cut(self, value: Value, index: int, head: Node) -> str | None:
        if cut := value.cut_from(index):
            return cut
        if (value.op, index, len(value.parents)) in self._event.refused:
            return "no-gradient-op"
        zeroed = self._event.zeroed
        if zeroed and any((value.op, index, each) in zeroed for each in (value, *value.parents)):
            head.is_flat_here = True
            return "zero-gradient-op"
        return None

    def _is_weight_sync(self, value: Value, frame: _Frame | None) -> bool:
        """Copying one model's weights to another between steps makes a new model, and cuts nothing."""
        if not isinstance(value, Copy) or value.initial or not value.into_trainable:
            return False
        in_this_pass = self._scope is None or self._scope in value.tapes
        in_this_pass = in_this_pass or (frame is not None and value.body is frame.body)
        return not in_this_pass and value.shape in self._weight_shapes
