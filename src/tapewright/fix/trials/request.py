"""What is asked of the worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Script:
    path: str
    """Or the name of a module."""
    arguments: tuple[str, ...]
    max_steps: int
    timeout: float
    is_module: bool = False


@dataclass(frozen=True)
class Request:
    job: Literal["scout", "measure", "twin"]
    script: Script
    folder: str
    texts: dict[str, str] = field(default_factory=dict)
    """These stand in for files."""
    unmoved: dict[str, list[int]] = field(default_factory=dict)
    """For a twin: the lines whose variables keep their initial values."""
    dawdles: bool = False
    """For a twin: take longer, to show which of its output only tells the time."""
    writable: list[str] = field(default_factory=list)
    """Paths that the sandbox kept an earlier trial from writing."""
    setup: dict[str, Any] = field(default_factory=dict)
    """What the scout found: the framework that the script imports, and the variables that it sets first."""
    now: float = 0.0
    """For a twin: where its clock starts."""

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Request:
        """Undoes `dataclasses.asdict`."""
        return cls(script=Script(**data.pop("script")), **data)
