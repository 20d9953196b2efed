"""What is said of one fault, and the part of it that is left to the framework."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from tapewright.analysis import Fault
from tapewright.analysis.lines import Lines
from tapewright.findings import Level
from tapewright.graph import GradientCall, Source
from tapewright.source.places import Place

Step = tuple[Place | None, str]
"""A further span of the story, if there is one, and what happens there."""


class Words(NamedTuple):
    """`help` may draw on the source and the fault, and on nothing that only `run` or only `check` knows."""

    label: str
    help: str
    story: Sequence[Step] = ()
    headline: str | None = None
    level: Level | None = None
    """If not that of the rule."""
    outcome: str | None = None
    """What follows from it, written at the gradient call: "so ...". For a cut it follows from the symptom."""


class Scene(Protocol):
    """What a framework needs of a `Wording`."""

    call: GradientCall
    lines: Lines
    stops: str
    listed: str

    def names(self, sources: Sequence[Source]) -> str: ...


class Causes(Protocol):
    """The faults that come about differently in each framework, so that no common sentence tells them."""

    def operand(self, place: Place) -> str:
        """The tensor that the cut at this place acts on, as it is written."""

    def keep_tensor(self, escape: Place) -> str:
        """The help for a value that leaves the framework here."""

    def stopped(self, fault: Fault, scene: Scene) -> Words: ...

    def copied(self, fault: Fault, scene: Scene) -> Words: ...

    def unrecorded(self, fault: Fault, scene: Scene) -> Words: ...

    def unwatched(self, fault: Fault, scene: Scene) -> Words: ...
