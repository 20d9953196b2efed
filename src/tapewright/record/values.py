"""The record: one `Value` for each tensor, pointing at those that it was computed from.

A tensor holds its value and a value holds its parents, never the other way, so the record keeps no tensor
alive and a value's history is freed with the last value that descends from it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tapewright.graph import Shape
from tapewright.record.positions import Stack

now = itertools.count(1).__next__
"""The record's clock: it ticks once for every value."""

# Operations of our own. All others keep the framework's names.
ARGUMENT = "argument"
CALL = "call"
COPY = "copy"
ENTRY = "entry"
ESCAPE = "escape"
GRADIENT = "gradient"
TOTAL = "total"
VARIABLE = "variable"


@dataclass(eq=False, slots=True)
class ScopeId:
    """Identifies one recording. What it recorded is kept apart, so that values can point here cheaply."""

    stack: Stack
    owner: Callable[[], object]
    """Gives None once the tape is gone or spent."""


class InLayer(NamedTuple):
    """The library layer, loss or metric inside which an operation ran."""

    name: str
    built: Stack | None
    replayed: bool
    """Called by a model and not by the user, so no line of the user's shows this step."""


class Event:
    """A gradient being taken or applied."""

    __slots__ = ()


class _WeaklyReferable:
    __slots__ = ("__weakref__",)


@dataclass(eq=False, repr=False, slots=True)
class Value(_WeaklyReferable):
    op: str
    parents: tuple[Value, ...]
    stack: Stack
    shape: Shape = None
    smooth: bool = True
    """Whether the value's type can carry a gradient."""
    tapes: tuple[ScopeId, ...] = ()
    layer: InLayer | None = None
    body: Body | None = None
    """The traced graph that it belongs to, if it is symbolic."""
    cut: str | None = None
    """The rule under which no gradient passes from here to the parents."""
    cut_inputs: frozenset[int] | None = None
    """The parents to which `cut` applies, if not to all."""
    cut_stack: Stack | None = None
    """Where the cut is written, if that is not where it ran."""
    paused_at: Stack | None = None
    """Where recording was switched off, if that is why it has no scope."""
    is_live: bool = False
    """With a scope that is always open: the framework's own graph leads back from it to a variable."""
    axes: tuple[int, ...] | None = None
    """Those that it works along, if they were noted."""
    is_summary: bool = False
    """It is old, and its parents are now just the variables behind it."""
    time: int = field(default_factory=now)

    def cut_from(self, index: int) -> str | None:
        return self.cut if self.cut_inputs is None or index in self.cut_inputs else None


@dataclass(eq=False, repr=False, slots=True)
class Variable(Value):
    trainable: bool = True
    is_weight: bool = True
    """False for an input that was made a variable only to have a gradient taken for it."""
    name: str = ""
    content: Copy | None = None
    """The last assignment, if what was assigned has a history."""


@dataclass(eq=False, repr=False, slots=True)
class Copy(Value):
    """A value written into a variable."""

    initial: bool = False
    into_trainable: bool = False


@dataclass(eq=False, repr=False, slots=True)
class Transfer(Value):
    """A value leaving the framework (an escape) or coming in from outside (an entry)."""

    sample: float | None = None
    """Its first element: equal samples help to pair an entry with its escape."""
    passed: bool = True
    """False for an entry that a library made up itself, such as an epsilon."""


@dataclass(eq=False, repr=False, slots=True)
class Gradient(Value):
    sources: tuple[Value, ...] = ()


@dataclass(eq=False, repr=False, slots=True)
class Call(Value):
    """One result of running traced graphs: a function, the branches of a condition, or a loop's body."""

    bodies: tuple[Body, ...] = ()
    arguments: tuple[Value, ...] = ()
    index: int = 0
    loops: bool = False
    hides_variables: bool = False
    """It has no bodies, and may have been computed from variables that are not among its parents."""


@dataclass(eq=False, repr=False, slots=True)
class Body(_WeaklyReferable):
    """A traced graph. It is recorded once, and each call of it only points here."""

    inputs: dict[Value, int] = field(default_factory=dict)
    outputs: tuple[Value, ...] = ()
    captured: tuple[Value, ...] = ()
    events: list[Event] = field(default_factory=list)
    """What happens to gradients each time it runs."""
    sealed: bool = False

    def bind(self, arguments: tuple[Value, ...]) -> None:
        """Give the inputs a history, for the sake of gradients that are taken inside."""
        for value, index in self.inputs.items():
            if value.op == ARGUMENT and index < len(arguments) and arguments[index] is not value:
                value.parents = (arguments[index],)
