"""What became of weights and optimizers over the steps of a gradient call."""

from __future__ import annotations

from dataclasses import dataclass

from tapewright.graph.nodes import Node
from tapewright.source.places import Place


@dataclass(frozen=True)
class Fate:
    """Of one weight."""

    is_untouched: bool
    """It has its first value still, and was never frozen, loaded, assigned to or given to an optimizer."""
    is_unchanged: bool
    """It has the value that it had at the call's first step."""
    assigned_at: Place | None
    """The last assignment, if that came after the first step."""
    is_late: bool
    """It was made after the first step."""


@dataclass(frozen=True)
class Ending:
    """The program has run to its end."""

    steps: int | None
    """None where it was only read."""
    fates: dict[Node, Fate]
    has_trained: bool
    """Some optimizer made an update, of whatever weights."""
    idle_optimizer: Place | None
    """Where one was made that was never used."""


@dataclass(frozen=True)
class Holders:
    """Where optimizers are given their weights beforehand: who holds those of this call."""

    has_optimizer: bool
    """The call's sources are an optimizer's, which steps."""
    idle: dict[Node, Place]
    """Those that have not changed, each with the optimizer that holds it and has never stepped."""
    later: list[Node]
    """Those that joined the model after the call's optimizer was made."""
    thawed: list[Node]
    """Those that were frozen at an earlier step of this call, and are no longer."""
    loose: list[Node]
    """Single numbers that are no parameters, though they ask for a gradient that nothing reads."""
    twin: Place | None
    """Another optimizer, that takes turns with this one at the very same weights."""


@dataclass(frozen=True)
class EmptySteps:
    """The program takes no gradient at all. The call is its optimizer's step."""

    steps: int


@dataclass(frozen=True)
class FutileUpdate:
    """Weights that were the same before every one of an optimizer's updates."""

    weights: list[Node]
    steps: int
    place: Place
    rate: float | None
    """None for a schedule."""
    optimizer: Place
    rate_set_at: Place | None = None
    restored_at: Place | None = None


@dataclass(frozen=True)
class SpentSchedule:
    """Its rate had come to nothing when most of the updates were still to be made."""

    optimizer: Place
    update: Place
    steps: int
    """That were made at such a rate."""
    rate_set_at: Place | None = None


@dataclass(frozen=True)
class RemadeWeights:
    """Every step after the first had new ones in their place, which nothing had filled from the old."""

    weights: list[Node]
    steps: int | None = None


@dataclass(frozen=True)
class RemadeOptimizer:
    """One with state, made again and again by one line for weights that carry on."""

    place: Place
    times: int | None = None
    steps_each: int | None = None
