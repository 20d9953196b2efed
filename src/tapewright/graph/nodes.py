"""Values, and the edges along which one is computed from another."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from tapewright.graph.ops import PASSIVE, Op
from tapewright.source.places import Place

Shape = tuple[int | None, ...] | None
"""None where even the rank is unknown."""
Time = tuple[int, ...]
"""Later values compare as greater."""


class Unknown(NamedTuple):
    """Why the inside of something could not be followed."""

    place: Place
    reason: str
    """Ends a sentence that begins with the code at `place`."""
    may_hold_sources: bool = False
    """It comes from a part of the program that is not in view, so it may be one of the program's models."""
    may_use_sources: bool = False
    """It may have been computed from any source, whatever its inputs are."""
    name: str = ""
    """What to call it, if not by the code at `place`."""


class LayerUse(NamedTuple):
    """The library's layer, loss or metric inside which an operation ran."""

    name: str
    built: Place | None
    replayed: bool
    """Called by a model and not by the user, so no line of the user's shows this step."""


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """One value, as one gradient call sees it."""

    op: Op
    place: Place
    time: Time
    recorded: bool | None = True
    """Whether the call's scope was recording when it was computed. None where that is unknown."""
    name: str = ""
    """Of a variable, or the framework's own for the operation."""
    function: str = ""
    """Which of its kind it is, where rules tell them apart, by its usual name: "tanh", "mean"."""
    axes: tuple[int, ...] | None = None
    """Those that it works along, where the source shows them."""
    shape: Shape = None
    smooth: bool = True
    """Whether its type can carry a gradient."""
    on_host: bool = False
    """It is a NumPy array or a Python number."""
    number: float | None = None
    """The value of a single number, where it is known."""
    is_literal: bool = False
    """A constant of the formula, such as an epsilon, and not data."""
    is_flat_here: bool = False
    """It was seen to turn a gradient into zeros, which it does not do for every input."""
    is_weight: bool = False
    """A trainable variable, or a model that stands for its variables."""
    watched_at: Time | None = None
    """From when the scope follows it."""
    layer: LayerUse | None = None
    unknown: Unknown | None = None
    called_at: Place | None = None
    """In a compiled function: the call that ran it. Its own stack is that of the tracing."""
    cut_at: Place | None = None
    """Where its cut is written, if that is not where it ran. For a variable, where it was frozen."""
    paused_at: Place | None = None
    """For one that was not recorded: the `with` item, decorator or call that switched recording off."""
    inputs: list[Edge] = field(default_factory=list)
    uses: list[Edge] = field(default_factory=list)

    @property
    def is_operation(self) -> bool:
        """Whether it passes a gradient only when it is recorded."""
        return self.op not in PASSIVE and not self.on_host

    @property
    def is_single(self) -> bool | None:
        """Whether it is one number."""
        return None if self.shape is None else all(size == 1 for size in self.shape)


@dataclass(eq=False, repr=False, slots=True)
class Edge:
    tail: Node
    head: Node
    slot: int
    """Which operand of the head it is."""
    cut: str | None
    """The rule under which it stops a gradient."""
    certain: bool
    """False if the head only may have been computed from the tail."""
    is_unrecorded: bool
    carries_gradient: bool
    """Every doubt counts in its favour."""

    @property
    def is_followed(self) -> bool:
        """Whether it carries a gradient beyond doubt."""
        head = self.head
        is_seen = head.unknown is None and (head.recorded is not None or not head.is_operation)
        return self.carries_gradient and self.certain and is_seen

    @property
    def is_discrete(self) -> bool:
        return self.tail.smooth and not self.head.smooth


def link(tail: Node, head: Node, slot: int = 0, cut: str | None = None, *, certain: bool = True) -> None:
    """Both nodes must be complete, since the edge's own facts are drawn from theirs."""
    is_unrecorded = head.recorded is False and head.is_operation
    carries = not (cut or is_unrecorded or tail.on_host or head.on_host) and tail.smooth
    edge = Edge(tail, head, slot, cut, certain, is_unrecorded, carries)
    tail.uses.append(edge)
    head.inputs.append(edge)


Follows = Callable[[Edge], object]
Nodes = dict[Node, None]
"""An ordered set, so that findings come out the same in every run."""


def carries_gradient(edge: Edge) -> bool:
    return edge.carries_gradient


def downstream(starts: Iterable[Node], follows: Follows | None = None) -> Nodes:
    found = dict.fromkeys(starts)
    pending = list(found)
    for node in pending:
        for edge in node.uses:
            if edge.head not in found and (follows is None or follows(edge)):
                found[edge.head] = None
                pending.append(edge.head)
    return found


def upstream(starts: Iterable[Node], follows: Follows | None = None) -> Nodes:
    found = dict.fromkeys(starts)
    pending = list(found)
    for node in pending:
        for edge in node.inputs:
            if edge.tail not in found and (follows is None or follows(edge)):
                found[edge.tail] = None
                pending.append(edge.tail)
    return found
