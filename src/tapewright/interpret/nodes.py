"""What the interpreter knows of each tensor and array, and of the gradients asked of them.

It over-approximates. Where the program may take either of two ways, both are here, so a source that has no
working way here has none when the program runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from tapewright.graph import GradientCall, LayerUse, Op, Shape, Unknown
from tapewright.source.places import Place


class Kind(Enum):
    TENSOR = auto()
    VARIABLE = auto()
    HOST = auto()
    """A NumPy array or a Python number."""
    UNKNOWN = auto()


@dataclass(eq=False)
class Recording:
    """What one tape saw."""

    place: Place
    watches_variables: bool = True
    watched: dict[AbstractNode, tuple[int, Place]] = field(default_factory=dict)
    """When and where each value was watched by hand."""
    nodes: list[AbstractNode] = field(default_factory=list)
    out_of_sight: bool = False
    """Code that is not followed may have started it or told it to watch anything."""
    is_always_on: bool = False
    """It records whatever is not paused, and the fields below apply."""
    opened: int = 0
    """Code that is not followed, and that ran before this, cannot have used the sources."""
    since: int = 0
    """When the forward pass began. What was cut before that is earlier work, as a chosen action is."""
    frozen: dict[AbstractNode, Place] = field(default_factory=dict)
    """The variables that it does not follow, each with where that was decided."""


class AbstractNode:
    """One value. The class attributes are defaults, which a few nodes override."""

    serial: int
    """Nodes are numbered as they are made, so inputs always have lower numbers."""
    kind: Kind
    op: Op
    place: Place
    inputs: tuple[AbstractNode, ...]
    maybe: tuple[AbstractNode, ...]
    """Values that unknown code was given, and may or may not have used."""
    tapes: frozenset[Recording] | None
    """Those that were recording. None where that cannot be known."""
    may_be_paused = False
    paused_at: Place | None = None
    """Where recording was switched off, if it surely was."""
    layer: LayerUse | None = None
    name = ""
    function = ""
    """As in `Node.function`."""
    cut: str | None = None
    """The rule under which this step stops a gradient."""
    learned = False
    """Computed from something trainable, and not by way of a discrete choice."""
    trainable: bool | None = True
    is_statistic = False
    """A layer's own state that is not trained, and that the layer surely has."""
    integer = False
    shape: Shape = None
    """As far as the source proves it."""
    axes: tuple[int, ...] | None = None
    """As in `Node.axes`."""
    is_scalar = False
    """False where it is not known to be one."""
    number: float | None = None
    units: object = None
    """The size of the last axis, where it is known."""
    foreign = False
    """Comes from code that is not in view, and might be or hold any of the program's models."""
    model = False
    """Unknown, but treated by the program as a network. It stands for its own weights."""
    wild = False
    """Made by code that is not in view and that might have used any source."""
    doubt: str | None = None
    """Why its inside is not known, for a step that is otherwise taken as an operation."""
    symbolic = False
    """Computed from a placeholder, so a part of the recipe of a model and no value yet."""
    gradient: Request | None = None
    taken_for: AbstractNode | None = None
    """For a gradient: its source."""

    @property
    def edges(self) -> tuple[AbstractNode, ...]:
        return self.inputs + self.maybe

    @property
    def is_weight(self) -> bool:
        return self.model or (self.op is Op.VARIABLE and self.trainable is not False)


@dataclass(eq=False)
class Request:
    """A gradient that the program asks for. It is judged later, once the use of its result is known."""

    framework: str
    place: Place
    target: AbstractNode
    sources: list[AbstractNode] | None
    """None for every variable that the target was computed from."""
    recording: Recording | None
    """None where everything is recorded."""
    certain: bool
    """Each of the sources is surely asked for; otherwise only some of them may be."""
    whole_program: bool
    """Reached from the top of the script, so that nothing unseen has run before it."""
    zeros: bool = False
    """Zeros stand in for None."""
    filtered: bool = False
    """The program tests the result for None."""
    is_computed_on: bool = False
    """Each result goes through an operation, which would fail on None."""
    update: Applied | None = None
    is_supposed: bool = False
    """The program does not make this call here, but a library will."""
    rules: frozenset[str] | None = None
    """The only rules that apply, if not all."""
    has_batches: bool = True
    """A layer's result whose rank is not known is taken to have a row for each example."""
    implied_by: Place | None = None
    """The program names no sources here. They are those that it lists at this other place."""
    derived: frozenset[AbstractNode] = frozenset()
    """The sources for which `Source.is_derived` holds."""
    doubt: Unknown | None = None
    """Why the sources may not be all that the program means to train."""
    repeated_at: list[Place] = field(default_factory=list)
    """Later calls that run the same compiled step."""
    facts: list[Callable[[GradientCall], Iterable[object]]] = field(default_factory=list)
    """Each gives some of `GradientCall.facts`. A node's `time` there is its `serial` here."""


class Applied(NamedTuple):
    place: Place
    variables: list[AbstractNode]
    requests: list[Request]
    """Every one whose result is applied here."""
    pairs: list[tuple[AbstractNode, AbstractNode]]
    """Where that can be told: the source that a gradient was taken for, and the variable that gets it."""
    is_exact: bool
    """Each of the pairs is one variable, at a known position."""
