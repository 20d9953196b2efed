"""What a program does with gradients, in order. Its backward passes learn their sources at its end.

Both sides of a branch are here one after the other, and a loop is here twice. To know what holds along one
way through the program, write to a value's state from one of the `WATCHERS`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from tapewright.frameworks.torch.library import tensors
from tapewright.frameworks.torch.library.operation_shapes import LOSSES
from tapewright.graph import Op
from tapewright.interpret.core import Data, Machine, Value
from tapewright.interpret.nodes import AbstractNode, Kind, Recording, Request
from tapewright.interpret.undo import next_serial
from tapewright.interpret.unfolding import closure
from tapewright.source.places import Place

_FROM_OUTSIDE = (Op.INPUT, Op.ATTRIBUTE, Op.UNKNOWN)


class Act(Enum):
    BACKWARD = auto()
    CLEAR = auto()
    """`zero_grad`, or `.grad = None`."""
    STEP = auto()
    READ = auto()
    """Of `.grad`."""
    FEED = auto()
    """An assignment to `.grad`."""


@dataclass(eq=False)
class Event:
    act: Act
    place: Place
    tensors: list[Data]
    """Those that it acts on. For a backward pass, the leaves that it may reach."""
    by: Value | None = None
    """The optimizer or the module whose method it is."""
    listed_at: Place | None = None
    """For a step: where the optimizer was given its parameters."""
    time: int = field(default_factory=next_serial)


class Pass:
    """A backward pass, as things stood when it ran."""

    def __init__(self, m: Machine, loss: Value, spent_at: int) -> None:
        self.place, self.time, self.whole_program = m.place, next_serial(), m.whole_program
        self.target = m.node(Kind.UNKNOWN, Op.IDENTITY, [loss])
        self.target.paused_at, self.target.may_be_paused = None, False
        self.behind = closure([self.target], lambda node: node.edges)
        """All that the loss was computed from, over every cut."""
        followed = tensors.followed_from([self.target])
        m.spend(len(self.behind) // 32)
        leaves = [node for node in self.behind if tensors.is_leaf(node)]
        self.frozen = {
            leaf: tensors.switched_at(leaf) for leaf in leaves if tensors.requires_grad(leaf) is False
        }
        self.reached = {node: None for node in followed if node not in self.frozen}
        self.leaves = [node for node in self.reached if tensors.is_leaf(node) and isinstance(node, Data)]
        self._since = _start(self.reached) or spent_at
        self._recent = _since(m.computed, spent_at)
        self.has_strangers = not self.whole_program and _has_strangers(self.target)
        """A caller that is not in view gave it a value, which may have been computed from any weights."""
        self.is_supposed = False
        self.requests: list[Request] = []
        """One for each optimizer that steps on it. They are made when the program ends."""

    def ask(self, framework: str, sources: list[AbstractNode]) -> Request:
        recording = Recording(self.place, nodes=self._recent, is_always_on=True)
        recording.since, recording.frozen = self._since, self.frozen
        if all(isinstance(each, tensors.Leaf) for each in sources):
            recording.opened = min((each.serial for each in sources), default=0)
        request = Request(framework, self.place, self.target, sources, recording, True, self.whole_program)
        request.is_supposed, request.has_batches = self.is_supposed, False
        self.requests.append(request)
        return request


def _start(reached: dict[AbstractNode, None]) -> int | None:
    """When the first operation ran that may lead from a weight to the loss."""
    is_first = (
        node.serial
        for node in reached
        if tensors.passes_gradient(node)
        and (node.wild or any(e.is_weight and e in reached for e in node.edges))
    )
    return min(is_first, default=None)


def _has_strangers(target: AbstractNode) -> bool:
    """What a layer is given is taken for data, and so is what a loss is given as the truth."""

    def onward(node: AbstractNode) -> tuple[AbstractNode, ...]:
        is_layer = node.op is Op.MATMUL and any(map(tensors.is_leaf, node.inputs))
        if is_layer or node.op is Op.LABEL or not tensors.passes_gradient(node):
            return ()
        is_loss = node.op in (Op.ERROR, Op.CROSS_ENTROPY) or tensors.name_of(node) in LOSSES
        return node.inputs[:1] if is_loss and isinstance(node, Data) and node.called else node.edges

    found = closure([target], onward)
    return any(node.foreign and node.op in _FROM_OUTSIDE and not node.model for node in found)


def _since(nodes: list[Data], time: int) -> list[AbstractNode]:
    start = len(nodes)
    while start and nodes[start - 1].serial > time:
        start -= 1
    return [*nodes[start:]]


WATCHERS: list[Callable[[Machine, Event], None]] = []
"""Each is shown every event as it happens."""
AT_THE_END: list[Callable[[Machine, Journal], None]] = []
"""Each is called once the passes have their requests, to whose `facts` it may add."""
MATCHERS: list[Callable[[Machine, Journal], None]] = []
"""They make those requests."""


class Journal:
    def __init__(self, m: Machine) -> None:
        self._m = m
        self.events: list[Event] = []
        self.passes: list[Pass] = []
        self.spent_at = 0
        """When the latest backward pass ran."""

    @staticmethod
    def of(m: Machine) -> Journal:
        """That of the entry point which is being followed."""
        journal = next((each for each in m.at_exit if isinstance(each, Journal)), None)
        if journal is None:
            m.at_exit.append(journal := Journal(m))
        return journal

    def note(self, event: Event) -> None:
        self.events.append(event)
        self._m.learned_nodes += 1
        for watch in WATCHERS:
            watch(self._m, event)

    def backward(self, loss: Value) -> Pass:
        taken = Pass(self._m, loss, self.spent_at)
        self.passes.append(taken)
        self.spent_at = taken.time
        self.note(Event(Act.BACKWARD, taken.place, taken.leaves, time=taken.time))
        return taken

    def __call__(self) -> None:
        for finish in (*MATCHERS, *AT_THE_END):
            finish(self._m, self)
