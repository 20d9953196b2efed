"""The moments at which a symptom can show: a gradient is taken, or applied."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from tapewright.graph import Array, Shape
from tapewright.record.positions import Stack
from tapewright.record.values import Event, ScopeId, Value
from tapewright.rules.dialect import Dialect


@dataclass(eq=False, slots=True)
class Recording:
    """What one tape saw."""

    tape: ScopeId
    persistent: bool
    watches_variables: bool
    nodes: list[Value] = field(default_factory=list)
    watched: dict[Value, tuple[int, Stack]] = field(default_factory=dict)
    """When and where each value was watched by hand."""


@dataclass(eq=False, slots=True)
class Requested:
    """Something that a gradient was asked for."""

    node: Value
    name: str
    shape: Shape
    is_variable: bool
    trainable: bool
    missing: bool = False
    """Its gradient was None."""
    norm: float | None = None
    is_derived: bool = False
    """As in `Source`."""


class Readings(Protocol):
    """The numbers of one run. They are large, so they are dropped after its search."""

    def value(self, value: Value) -> Array | None: ...

    def arriving(self, value: Value) -> list[Array]:
        """The gradients that the backward pass gave its operation. Only of a run that is not finite."""

    def passed(self, value: Value, slot: int) -> Array | None:
        """Likewise, the gradient that its operation gave one of its operands."""

    def are_weights_finite(self) -> bool:
        """Now, which is after the step's update."""


@dataclass(eq=False, slots=True)
class GradientEvent(Event):
    framework: Dialect
    stack: Stack
    target: Value
    sources: list[Requested]
    recording: Recording | None
    """None for symbolic differentiation, which needs no tape."""
    masked: bool = False
    """Zeros stand in for None, so `missing` is not known."""
    raised: bool = False
    """An operation on the way has no gradient defined, and the framework raised an error."""
    all_zero: bool | None = None
    """Whether every gradient was exactly zero while the target was not; None if that cannot be told."""
    refused: set[tuple[str, int, int]] = field(default_factory=set)
    """Where the backward pass got None: each an operation, the input, and the number of inputs."""
    zeroed: set[tuple[str, int, Value]] = field(default_factory=set)
    """Those that turned a gradient into zeros, each with a value that identifies the operation."""
    frozen: list[tuple[Stack, set[Value]]] = field(default_factory=list)
    """With no sources: where models were frozen, latest first, and their variables."""
    readings: Readings | None = None
    searches_to_come: int = 0
    """The readings go after the last of them."""
    saw_backward_pass: bool = False
    is_finite: bool = True
    """Whether the target and the gradients are."""
    finite_at: int | None = None
    """Where only the weights show that something was not: the last step after which they were."""
    is_partly_read: bool = False
    is_stuck: bool = False
    """These two are as in `NotFinite`."""
    step: int | None = None
    """In a compiled step, whose runs are not all heard of: which one this is."""
    is_due: bool | None = None
    """Likewise, whether its turn has come to be searched."""
    due_in: int | None = None
    """Set by the schedule: after how many more runs like this one a search will be due."""

    sources_at: Stack | None = None
    """For a call that names no sources: where its optimizer was given them, or else the call itself."""
    expects_none: bool = False
    """The call itself says that some sources may have no gradient."""
    since: int = 0
    """With a scope that is always open: when this forward pass began."""
    is_final: bool = False
    """As in `Observed`."""

    def forget_numbers(self) -> None:
        """A compiled step has one event for all of its runs."""
        self.readings = self.all_zero = self.finite_at = None
        self.is_finite, self.is_due, self.saw_backward_pass, self.zeroed = True, False, False, set()
        for source in self.sources:
            source.norm = None


@dataclass(eq=False, slots=True)
class UpdateEvent(Event):
    """Gradients handed to an optimizer."""

    stack: Stack
    gradients: list[Value | None]
    variables: list[Requested]
