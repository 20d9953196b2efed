"""Turn what the interpreter knows of one gradient into the graph that the analysis reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter

from tapewright.graph import (
    DISCRETE,
    Graph,
    Node,
    Op,
    Source,
    Time,
    Unknown,
    carries_gradient,
    downstream,
    link,
    upstream,
)
from tapewright.interpret.nodes import AbstractNode, Kind, Recording, Request
from tapewright.source import definitions

_SAME_VALUE = (Op.IDENTITY, Op.CHOICE, Op.ATTRIBUTE)
_KEEPS_TYPE = {Op.IDENTITY, Op.CHOICE, Op.INDEX, Op.MOVE, Op.STACK, Op.COLLECT, Op.RESULT}
_KEEPS_RANK = {Op.IDENTITY, Op.CHOICE, Op.CAST, Op.RESULT, Op.COPY, Op.VARIABLE, Op.LOG, Op.SQUARE, Op.MAP}
_KEEPS_RANK |= {Op.ADD, Op.SUBTRACT, Op.NEGATE, Op.MULTIPLY, Op.DIVIDE, Op.CLIP, Op.SQUASH, Op.ROUND}


def unfold(request: Request, sources: dict[Source, AbstractNode], also: Iterable[AbstractNode] = ()) -> Graph:
    return _Unfolding(request).graph(sources, also)


def closure(
    starts: Iterable[AbstractNode], onward: Callable[[AbstractNode], Iterable[AbstractNode]]
) -> dict[AbstractNode, None]:
    seen = dict.fromkeys(starts)
    pending = list(seen)
    for node in pending:
        for other in onward(node):
            if other not in seen:
                seen[other] = None
                pending.append(other)
    return seen


def identities(node: AbstractNode) -> dict[AbstractNode, None]:
    """What this value may be, or be a part of."""

    def onward(node: AbstractNode) -> Iterable[AbstractNode]:
        if node.op is Op.UNKNOWN:
            return (edge for edge in node.edges if any(part.learned for part in (edge, *edge.maybe)))
        return node.edges if node.op in _SAME_VALUE and not node.cut else ()

    return closure([node], onward)


class _Unfolding:
    def __init__(self, request: Request) -> None:
        self._request, self._recording = request, request.recording
        self._nodes: dict[AbstractNode, Node] = {}
        self._may_be_arrays: set[Node] = set()

    def graph(self, sources: dict[Source, AbstractNode], also: Iterable[AbstractNode]) -> Graph:
        starts = [self._request.target, *sources.values(), *also]
        for each in sorted(closure(starts, self._edges), key=attrgetter("serial")):
            self._add(each)
        graph = Graph(self._nodes[self._request.target], list(self._nodes.values()), {})
        for source, each in sources.items():
            graph.sources[source] = self._nodes[each]
            self._note_watch(source, each)
        self._link_lookalikes(graph.target, dict.fromkeys(sources.values()))
        return graph

    def _edges(self, each: AbstractNode) -> tuple[AbstractNode, ...]:
        """What was assigned to a variable under another tape is an earlier step's."""
        if each.op is Op.ASSIGN and each.cut == "variable-copy" and self._is_recorded(each) is False:
            return ()
        return each.inputs + each.maybe

    def _is_recorded(self, each: AbstractNode) -> bool | None:
        recording = self._recording
        if recording and recording.is_always_on:
            return _is_unpaused(each, recording)
        if recording is None or (each.tapes and recording in each.tapes):
            return True
        return None if each.tapes is None or recording.out_of_sight or each.symbolic else False

    def _add(self, each: AbstractNode) -> None:
        nodes, op = self._nodes, each.op
        tails = [nodes[edge] for edge in self._edges(each)]
        if op is Op.ATTRIBUTE and (
            each.model or (tails[0].inputs and tails[0].op is not op and not tails[0].is_weight)
        ):
            op = Op.IDENTITY  # a part of a model or of a result, and no mere setting
        node = nodes[each] = Node(op, each.place, (each.serial,), self._is_recorded(each))
        node.layer, node.on_host, node.is_weight = each.layer, each.kind is Kind.HOST, each.is_weight
        node.function, node.axes, node.paused_at = each.function, each.axes, each.paused_at
        if each.integer or op in DISCRETE or op is Op.KEY:
            node.smooth = False
        elif tails and op in _KEEPS_TYPE:
            node.smooth = any(tail.smooth for tail in tails[: 1 if op is Op.INDEX else None])
        if each.shape is not None:
            node.shape = each.shape
        elif op is Op.VARIABLE and each.inputs and each.inputs[0].shape:
            node.shape = each.inputs[0].shape
        elif each.is_scalar or (tails and op in _KEEPS_RANK and all(tail.shape == () for tail in tails)):
            node.shape = ()
        elif self._request.has_batches and (isinstance(each.units, int) or each.function == "linear"):
            node.shape = (None, each.units if isinstance(each.units, int) else None)
        if each.number is not None:
            node.number, node.is_literal = each.number, True
        if node.is_weight:
            node.name = each.name
        if each.foreign or each.wild or each.doubt or op is Op.UNKNOWN:
            node.unknown = _unknown(each)
        node.watched_at = self._watched_at(each, tails)
        if self._recording and each in self._recording.frozen:
            node.is_weight, node.watched_at, node.cut_at = False, None, self._recording.frozen[each]
        if self._may_be_array(each, tails):
            self._may_be_arrays.add(node)
        for slot, tail in enumerate(tails):
            link(tail, node, slot, each.cut and self._cut(each, tail), certain=slot < len(each.inputs))

    def _watched_at(self, each: AbstractNode, tails: list[Node]) -> Time | None:
        """What is not known to be a tensor may be a variable, and so may be watched from the start."""
        recording = self._recording
        if each.kind is Kind.UNKNOWN and (each.op is not Op.IDENTITY or each.model or not tails):
            return ()
        is_trainable = each.is_weight or (each.op is Op.VARIABLE and each.trainable is not False)
        if is_trainable and (recording is None or recording.watches_variables):
            return ()
        if each.kind is not Kind.TENSOR and each.op in _SAME_VALUE and any(t.watched_at == () for t in tails):
            return ()
        return (recording.watched[each][0],) if recording and each in recording.watched else None

    def _may_be_array(self, each: AbstractNode, tails: list[Node]) -> bool:
        """Unknown code that was given only values that have left the framework."""
        if each.kind is not Kind.UNKNOWN or each.doubt:
            return False
        left = [(tail.on_host and bool(tail.inputs)) or tail in self._may_be_arrays for tail in tails]
        return any(left) and all(was or not edge.learned for was, edge in zip(left, each.edges, strict=True))

    def _cut(self, each: AbstractNode, tail: Node) -> str | None:
        """A value that is lost already is not lost again by leaving, or by being made discrete."""
        if each.cut == "variable-copy":
            return None if tail.op is Op.ASSIGN and not tail.on_host else each.cut
        if each.kind is Kind.HOST and (tail.on_host or tail in self._may_be_arrays):
            return None
        return each.cut if tail.smooth else None

    def _note_watch(self, source: Source, each: AbstractNode) -> None:
        node = self._nodes[each]
        if each.kind is Kind.UNKNOWN:
            node.watched_at = ()
        if self._recording and self._recording.watched:
            same = identities(each).keys()
            watches = [at for other, at in self._recording.watched.items() if same & identities(other).keys()]
            if watches:
                time, source.watched_by = min(watches, key=lambda watch: watch[0])
                node.watched_at = () if node.watched_at == () else (time,)

    def _link_lookalikes(self, target: Node, sources: Iterable[AbstractNode]) -> None:
        """A source may take part under another name, or inside a model that is not in view."""
        working = upstream([target], carries_gradient)
        unreached = [each for each in sources if self._nodes[each] not in working]
        calls = [(each, node) for each, node in self._nodes.items() if each.doubt] if unreached else []
        for source in unreached:
            start = self._nodes[source]
            users: dict[Node, str | None] = {target: None} if _may_be_replaced(source) else {}
            for same in identities(source).keys() - {source}:
                is_own = same.learned and not same.foreign
                for use in self._nodes[same].uses if same in self._nodes else ():
                    # To read `self.critic` is not to use `self`, and so everything else that it holds.
                    is_reading = not use.certain and use.head.op in (Op.ATTRIBUTE, Op.IDENTITY)
                    is_working = use.carries_gradient and use.head in working
                    if not is_reading and use.head.time != start.time and (is_own or is_working):
                        users[use.head] = use.cut
            # An unknown network that works beside the source, not on its output, may hold the same weights.
            after = downstream([start, *users], lambda edge: edge.head.op is not Op.ATTRIBUTE)
            for each, node in calls:
                may_share = any(n.model and (n.foreign or source.kind is Kind.UNKNOWN) for n in each.inputs)
                if may_share and node in working and node not in after and node.recorded is not False:
                    users[node] = None
            for user, cut in sorted(users.items(), key=lambda pair: pair[0].time):
                link(start, user, len(user.inputs), cut, certain=False)


def _is_unpaused(each: AbstractNode, recording: Recording) -> bool | None:
    if each.paused_at or (each.wild and each.serial < recording.opened):
        return False
    is_a_break = each.cut or each.kind is Kind.HOST or (each.op is Op.UNKNOWN and not each.wild)
    if is_a_break and each.serial < recording.since:
        return False
    return None if each.may_be_paused else True


def _may_be_replaced(source: AbstractNode) -> bool:
    """An attribute of an unknown object that a hook sets may differ from one read to the next."""
    if source.op is not Op.ATTRIBUTE or source.model:
        return False
    stores = definitions.of_attribute(source.name, source.place.document)
    setters = (source.place.at(each.value).scope for each in stores)
    return any(getattr(setter, "name", None) not in ("__init__", "build") for setter in setters)


def _unknown(each: AbstractNode) -> Unknown | None:
    may_use_sources = each.wild and not each.cut and each.op is not Op.KEY
    if each.doubt or each.op is Op.UNKNOWN or each.wild:
        return Unknown(each.place, each.doubt or "could not be followed", each.foreign, may_use_sources)
    if each.op in (Op.INPUT, Op.ATTRIBUTE):
        return Unknown(
            each.place, "comes from code that is not in view", may_hold_sources=True, name=each.name
        )
    return None
