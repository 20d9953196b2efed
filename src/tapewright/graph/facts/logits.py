"""Where a library expects logits or probabilities. Its operations alone do not show which."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from tapewright.graph.nodes import Node
from tapewright.source.places import Place


class Taker(Enum):
    LOSS = auto()
    """One that has no choice: it takes only logits, or was chosen by a name that leaves no room to say."""
    SWITCHED_LOSS = auto()
    """One with a setting that says which it gets."""
    ACTIVATION = auto()
    DRAW = auto()
    DISTRIBUTION = auto()


class Seen(NamedTuple):
    """What is kept of an array."""

    low: float
    high: float
    sums_to_one: bool = False
    """Along its last axis, with shares that differ."""


@dataclass(eq=False, repr=False, kw_only=True)
class Intake:
    """One call of a function that takes logits or probabilities."""

    taker: Taker
    wants_logits: bool
    given: Node
    """It is in a graph of its own if it only shares weights with the loss, as a draw of actions does."""
    place: Place
    """Of the call, or of the setting that chose what it takes."""
    is_written: bool = True
    """False if the library both made and called it, so that no line of the user's shows it."""
    wants_logarithms: bool = False
    """It takes log-probabilities as they are, so that other logits will not do."""
    has_no_setting: bool = False
    """Nothing would make it take probabilities, so the activation is the line to edit."""
    normalises: bool = False
    """It divides probabilities by their sum, so that any weights above zero will do."""
    seen: Seen | None = None
    labels: Node | None = None
    """Those of a binary cross-entropy."""
    result: Node | None = None
    skipped: Place | None = None
    """The activation from behind which a loss took its logits."""
