"""What the analysis finds, before it is put into words."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from tapewright.findings import Symptom
from tapewright.graph import Edge, Node, Source
from tapewright.source.places import Place


class Cause(Enum):
    """Tells apart the faults that share a rule."""

    CUT = auto()
    """An edge that lets no gradient through."""
    NEXT_CUT = auto()
    """It will be one as soon as the cut before it is mended."""
    LONE_UNIT = auto()
    FLAT = auto()
    CANCELS = auto()
    WHOLE_NUMBERS = auto()
    NOT_TRAINABLE = auto()
    REBOUND = auto()
    NOT_WATCHED = auto()
    MISAPPLIED = auto()
    SWAPPED_ARGUMENTS = auto()
    OTHER_VARIABLES = auto()
    STATISTICS = auto()
    NOT_A_TENSOR = auto()
    OTHER_TENSOR = auto()
    NEVER_USED = auto()
    FLOW_ENDS = auto()
    ONLY_BRANCHES = auto()
    DRAW = auto()
    """The sources have a gradient by other ways, and none through what was drawn from them."""
    IDLE_PASS = auto()
    """A forward pass in the scope is unused or stopped, and the loss reads an earlier value in its place."""


@dataclass
class Fault:
    rule: str
    symptom: Symptom
    place: Place
    """The line to edit."""
    sources: list[Source]
    """Those that lose their gradient."""
    cause: Cause = Cause.CUT
    way: list[Edge] = field(default_factory=list)
    """From the cut on, towards the target."""
    joins: Node | None = None
    """For a dead term: the sum that it is added to."""
    may_be_meant: bool = False
    """A rare correct program does the same, so it is only a warning."""
