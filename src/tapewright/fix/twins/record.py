"""What one twin did."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

RESULT = "return"


class Summary(NamedTuple):
    """Stands for a number, or for an array of any size."""

    size: int
    first: float
    blend: float
    """A sum with uneven weights, so that order counts."""
    norm: float


@dataclass
class Stretch:
    """All that happened after one gradient call, up to and including the next. The last may have none."""

    step: int
    """The training step, from 1. A GAN has two stretches in each."""
    output: list[str] = field(default_factory=list)
    uses: dict[str, int] = field(default_factory=dict)
    """How often each environment was stepped or reset, and each iterator advanced."""
    draws: dict[str, str] = field(default_factory=dict)
    """A digest of each random generator's state."""
    values: dict[str, Summary] = field(default_factory=dict)
    """What the program's names hold."""
    losses: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Record:
    stretches: list[Stretch] = field(default_factory=list)
    lines: dict[str, list[int]] = field(default_factory=dict)
    """Those that ran, for each of the user's files."""
    kinds: list[tuple[str, str, str, str]] = field(default_factory=list)
    """Each a file, a function, a name in it and a kind of value that the name held. See `Tracer`."""
    failure: str | None = None

    @property
    def losses(self) -> list[float]:
        return [loss for stretch in self.stretches for loss in stretch.losses]

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Record:
        """Undoes `dataclasses.asdict`, and JSON."""
        stretches = [Stretch(**each) for each in data["stretches"]]
        for stretch in stretches:
            stretch.values = {name: Summary(*summary) for name, summary in stretch.values.items()}
        return cls(stretches, data["lines"], list(map(tuple, data["kinds"])), data["failure"])
