"""Where gradients add up until they are cleared: how clearing and stepping are out of turn."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from tapewright.source.places import Place


class Lapse(Enum):
    MISSING = auto()
    """Nothing clears them between two steps."""
    UNCALLED = auto()
    """The function that would is named, and not called."""
    RARE = auto()
    """They are cleared less often than they are applied."""
    PARTIAL = auto()
    """The clearing covers only some of the optimizer's weights."""
    OTHERS = auto()
    """Other weights' gradients are cleared in their place."""
    LEAK = auto()
    """They hold a share of a loss on which another optimizer has stepped."""
    OVERLAP = auto()
    """They hold a share of a loss that only passes through these weights to another optimizer's."""
    BEFORE_STEP = auto()
    """All are cleared between the gradient call and the step."""
    EARLY_STEP = auto()
    """The same, since the step is written before the gradient call."""
    OUTER_STEP = auto()
    """The step lies outside the loop that clears and takes the gradients."""
    DROPPED = auto()
    """The call's are cleared with no step made, and a later call's are applied."""


@dataclass(frozen=True)
class OutOfTurn:
    lapse: Lapse
    place: Place
    """The line to edit."""
    advice: str
    step: Place | None = None
    other_call: Place | None = None
    """For a leak: the call that left the gradients."""
    may_be_meant: bool = False
