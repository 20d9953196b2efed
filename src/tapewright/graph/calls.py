"""A gradient call, with all that the analysis may know of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from tapewright.graph.nodes import Edge, Node, Time, Unknown
from tapewright.source.places import Place

F = TypeVar("F")
Array = Any
"""NumPy's. The base install has none, so the analysis uses only its operators and methods."""


@dataclass(eq=False, repr=False, slots=True)
class Source:
    """Something that a gradient is asked for, or applied to."""

    name: str
    is_variable: bool
    trainable: bool
    certain: bool = True
    """False if it only may be among the sources."""
    unknown: Unknown | None = None
    """Why it is not known what it is."""
    watched_by: Place | None = None
    """Where the program asks the scope to follow it."""
    missing: bool = False
    """Its gradient was seen to be None."""
    norm: float | None = None
    is_derived: bool = False
    """It was computed from a variable, and the call keeps gradients only for variables."""
    quiet_since: int | None = None
    """The step from which its gradient has stayed zero or tiny, while another source's has not."""


@dataclass(eq=False, repr=False, slots=True)
class Graph:
    """It may have cycles."""

    target: Node
    nodes: list[Node]
    sources: dict[Source, Node]
    """The node of every source that the call names, also of one that the target does not use."""


@dataclass(eq=False, repr=False, slots=True)
class Scope:
    """The stretch of the program whose operations are recorded for a gradient, such as a tape's block."""

    place: Place
    watches_variables: bool
    recorded: Callable[[], Graph]
    """Everything that it recorded, whether or not that leads to the target."""
    span: tuple[Time, Time] | None = None
    """Of its first operation and its last, where they compare with those outside it."""
    unknown: Unknown | None = None
    """Why it is not known what it records and watches."""


@dataclass(eq=False, repr=False, slots=True)
class Update:
    """Gradients handed to an optimizer."""

    place: Place
    taken_for: dict[Source, list[Source]]
    """For each variable that is updated: the call's sources whose gradients it gets."""
    is_empty: bool = False
    """Every gradient is None."""
    unknown: Unknown | None = None


class NotFinite(NamedTuple):
    """The first run whose target or gradients hold a NaN or an infinity."""

    spoils_weights: bool
    """The sources were no longer finite when the step was over."""
    finite_at: int | None
    """Where that run could not be seen: the last step after which the sources were finite."""
    is_partly_read: bool = False
    """Only a few of its numbers were kept."""
    is_stuck: bool = False
    """Loss scaling has skipped many steps in a row for it, down to a scale below 1."""


@dataclass(eq=False, repr=False, slots=True)
class Observed:
    """What running the call showed, besides `Source.missing` and `Source.norm`."""

    raised: bool = False
    """An operation on the way has no gradient defined, and the framework raised an error."""
    vanishes: bool = False
    """Every gradient has been zero for several runs in a row."""
    saw_backward_pass: bool = False
    """Each operation that turned a gradient into zeros is marked as a cut."""
    is_final: bool = False
    """The program has ended, and the sources that are missing never had a gradient."""
    step: int = 1
    """How often the call has run, this time included."""
    value: Callable[[Node], Array | None] = lambda _: None
    """On this run. It is known for the inputs and results of recorded operations, memory allowing."""
    not_finite: NotFinite | None = None
    arriving: Callable[[Node], list[Array]] = lambda _: []
    """With `not_finite`: the gradients that the backward pass gave an operation, where they are known."""
    passed: Callable[[Edge], Array | None] = lambda _: None
    """Likewise, the gradient that went back along an edge."""


@dataclass(eq=False, repr=False, slots=True)
class GradientCall:
    place: Place
    graph: Graph
    sources: list[Source]
    scope: Scope | None
    """None where everything is recorded."""
    observed: Observed | None = None
    """None where the call was only read."""
    target_argument: Place | None = None
    sources_argument: Place | None = None
    update: Update | None = None
    also_trained: list[Source] = field(default_factory=list)
    """The sources of other calls on the same target."""
    gives_zeros: bool = False
    """Zeros stand in for None."""
    expects_none: bool = False
    """The program leaves out the gradients that are None, or tests for them."""
    survives_none: bool = False
    """The gradients get as far as an optimizer, which passes over those that are None."""
    implies_sources: bool = False
    """The program names none. They are what its optimizer holds, of which a part may rest on purpose."""
    stop_shows_intent: bool = True
    """As in the framework's `Dialect`."""
    sees_whole_program: bool = True
    """False for a function that is read apart from its callers."""
    no_sources: Unknown | None = None
    """With no sources: why the list may not really be empty."""
    frozen_at: Place | None = None
    """With no sources: where the model was frozen, if that is why."""
    facts: list[object] = field(default_factory=list)
    """What else is known of the program, as plain data of the types in `graph.facts`."""

    def facts_of(self, kind: type[F]) -> list[F]:
        return [fact for fact in self.facts if isinstance(fact, kind)]

    def value(self, node: Node) -> Array | None:
        return self.observed.value(node) if self.observed else None
