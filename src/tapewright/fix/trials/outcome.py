"""What one trial saw."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from tapewright.findings import Finding, Location, Related
from tapewright.frameworks import FRAMEWORKS


@dataclass(frozen=True)
class Measure:
    """One gradient call. A compiled one is measured on its first run."""

    loss: float | None
    """The sum of the target. None if the call was traced and never ran."""
    norms: list[float | None]
    """Of each source's gradient. None where it has none."""

    @property
    def norm(self) -> float:
        return math.hypot(*filter(None, self.norms))


@dataclass(frozen=True)
class Outcome:
    framework: str = FRAMEWORKS[0].modules[0]
    main: str = ""
    """The file that ran as `__main__`."""
    cuts: list[Finding] = field(default_factory=list)
    """The errors that say that a gradient does not flow."""
    learning: list[Finding] = field(default_factory=list)
    """The other findings: why a program whose gradients flow does not learn, and cuts that may be meant."""
    found_after: list[int] = field(default_factory=list)
    """For each of those, how many steps had begun."""
    steps: int = 0
    measures: list[Measure] = field(default_factory=list)
    updates: list[list[str]] = field(default_factory=list)
    """The variables of each optimizer update, by name and shape."""
    live_targets: int = 0
    """How many places in the source let gradient into a bootstrapped target or an advantage."""
    has_idle_forward_pass: bool = False
    """Whether a source that got no gradient was used while recording.

    That use is the forward pass. An older value of the same source, beside it, is meant to be old.
    """
    unseen: list[str] = field(default_factory=list)
    """Why parts of the run were not checked."""
    failure: str | None = None
    """How the script ended, unless it ended well or was stopped at the step limit."""
    was_stopped: bool = False
    diagnosis_failed: bool = False

    @property
    def findings(self) -> list[Finding]:
        return [*self.cuts, *self.learning]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "error"]

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Outcome:
        """Undoes `dataclasses.asdict`."""
        for kind in ("cuts", "learning"):
            data[kind] = [_finding(**finding) for finding in data[kind]]
        data["measures"] = [Measure(**measure) for measure in data["measures"]]
        return cls(**data)


def _finding(location: Any, related: Any, variables: Any, **words: Any) -> Finding:
    story = tuple(Related(step["message"], Location(**step["location"])) for step in related)
    return Finding(location=Location(**location), related=story, variables=tuple(variables), **words)
