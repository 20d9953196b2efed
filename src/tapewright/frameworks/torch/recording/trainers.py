"""What is known of whatever turns gradients into steps."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from typing import NamedTuple

from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.events import GradientEvent, Requested
from tapewright.record.positions import Stack
from tapewright.record.values import Value, now


@dataclass(eq=False)
class Trainer:
    """An optimizer, or the code that reads gradients by hand."""

    made: Stack
    is_by_hand: bool = False
    time: int = field(default_factory=now)
    leaves: list[Leaf] = field(default_factory=list)
    """What an optimizer holds."""
    steps: int = 0
    next_look: int = 1
    """The next step before which an optimizer is looked at more closely."""
    stepped_at: int = 0
    since: int = 0
    """When it made the step before the last."""
    cleared_at: int = 0
    held: list[Requested] = field(default_factory=list)
    """Its weights, as they were at its last step."""
    trained: weakref.WeakSet[Value] = field(default_factory=weakref.WeakSet)
    """Those that have had a gradient at one of its steps."""
    starved: list[Requested] = field(default_factory=list)
    """At its last step, the others."""
    is_settled: bool = False
    """It has stepped, and none was starved."""
    events: dict[Stack, GradientEvent] = field(default_factory=dict)
    """The latest at each place."""


class Clearing(NamedTuple):
    """The latest run of a line that clears gradients."""

    stack: Stack
    time: int
    leaves: list[Leaf]
