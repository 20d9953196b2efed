"""Python that ran only while a function was traced, though the program counts on it at every run."""

from __future__ import annotations

from dataclasses import dataclass

from tapewright.source.places import Place


@dataclass(frozen=True)
class FrozenValue:
    """The program changed it, and then ran the old trace again."""

    name: str
    read_at: Place | None
    """None where a library reads it, as a layer does its own settings."""
    changed_at: Place | None
    values: tuple[str, str] | None = None
    """As it was traced and as it is now, if they were seen and are short enough to show."""
    is_structure: bool = False
    """It is no number, and so cannot be kept in a variable: a model, or the choice of weights to train."""


@dataclass(frozen=True)
class FrozenCounter:
    name: str
    advanced_at: Place
    read_at: Place


@dataclass(frozen=True)
class FrozenDraw:
    """A random number, or the next item of an iterator."""

    place: Place
    called_at: Place | None = None
    """The traced line that calls it, if it lies in a function that is plain Python throughout."""
    is_random: bool = True
