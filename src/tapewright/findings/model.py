"""What a diagnosis says: plain data, shared by `run`, `check` and every output format."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Symptom = Literal["none", "some-none", "zero", "silent", "non-finite"]
Level = Literal["error", "warning"]
"""An error has evidence that no correct program shows, and a warning evidence that a rare one does."""
Verdict = Literal["reaches", "unknown", "fault"]
"""From best to worst."""


@dataclass(frozen=True)
class Location:
    """A span of source. Lines and columns count from 1, in characters; the end column is exclusive."""

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    cell: int | None = None
    """In a notebook: the cell, from 1, Markdown cells included. Lines then count within the cell."""
    text: str = field(default="", compare=False, repr=False)
    """The whole lines that the span touches, so that a report never has to reopen the file."""

    def __str__(self) -> str:
        return (
            f"{self.path}:{self.line}" if self.cell is None else f"{self.path}:cell {self.cell}:{self.line}"
        )


@dataclass(frozen=True)
class Related:
    """One further step in the story of a fault."""

    message: str
    location: Location


@dataclass(frozen=True)
class Finding:
    """One fault, however many steps repeat it."""

    rule: str
    symptom: Symptom
    message: str
    """The headline. It stands alone."""
    label: str
    """What happens at `location`, written under the span."""
    help: str
    location: Location
    variables: tuple[str, ...] = ()
    related: tuple[Related, ...] = ()
    level: Level = "error"
    framework: str | None = field(default=None, compare=False)
    """The one in whose words it is told, such as "PyTorch". None for a finding about a comment."""


@dataclass(frozen=True)
class Site:
    """A place in the source that takes a gradient, and what is known of it."""

    location: Location
    verdict: Verdict
    reason: str | None = None
    """Given unless the verdict is `reaches`."""
    framework: str | None = field(default=None, compare=False, repr=False)
    """None where the call was not analysed."""
    variable: str = field(default="variable", compare=False, repr=False)
    """The framework's word for what is trained."""


@dataclass(frozen=True)
class NotChecked:
    """Something that was not examined, so that its silence is not read as a clean bill."""

    path: str
    reason: str
