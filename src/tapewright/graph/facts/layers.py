"""How a program uses its layers: in which mode, with which penalties, and who lists their weights."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from tapewright.graph.calls import Source
from tapewright.graph.nodes import Node
from tapewright.source.places import Place


class Effect(Enum):
    """What a layer does only while it trains."""

    DROPOUT = "dropout"
    NOISE = "noise"
    STATISTICS = "batch normalisation"


class Purpose(Enum):
    GRADIENT = auto()
    """Its result takes part in some gradient call."""
    EVALUATION = auto()
    """The library runs it to score the model."""
    PREDICTION = auto()
    OTHER = auto()


@dataclass(eq=False)
class Pass:
    """One way in which a program runs a layer that has two modes."""

    place: Place
    """The user's call that starts the pass, and gets its result."""
    is_on: bool | None
    """None where the mode is not known."""
    purpose: Purpose
    calls: list[Place | None]
    """Of each layer on the way down to this one, outermost first. None for one that the library makes."""
    is_told: bool
    """The outermost of them is given a mode."""
    outputs: list[Node] = field(default_factory=list)
    """In this gradient call's graph."""


@dataclass(eq=False)
class ModalLayer:
    """A layer with two modes, in a network that this call trains."""

    effect: Effect
    made: Place
    trained: list[Source]
    """Its own weights, or else those of the nearest network around it. Empty if it stands alone."""
    passes: list[Pass]
    """In the whole program, so far."""
    is_complete: bool
    """No more passes will follow."""
    is_fresh: bool
    """Its network surely starts from its initial weights."""
    keyword: str | None
    """By which a call sets the mode. None for a function that always acts."""


@dataclass(eq=False)
class Penalty:
    """A term that a layer asks to have added to the loss, and that no gradient call's loss holds."""

    declared: Place
    source: Source
    """The weight that it penalises, or the nearest one behind it."""
    is_of_weight: bool
    """It is computed from that weight alone, and not in the forward pass."""
    advice: str
    is_late: bool = False
    """It was declared after the layer was built, so no list holds it."""


@dataclass(eq=False)
class Untracked:
    """A trainable variable that a model of this call holds or uses, and leaves out of its list of weights."""

    variable: Node
    made: Place
    reason: str
    """Why the model does not see it."""
    advice: str
    is_plain: bool
    """The model holds it as it would any weight, so nothing suggests that it is left out on purpose."""
    is_settled: bool
    """The program has ended, or is wholly in view, and nothing trains it or writes to it."""
    name: str = ""
    """What to call it, if not by the target of the assignment at `made`."""


class Slip(Enum):
    """Where a model keeps its mode until it is switched."""

    LEFT_OFF = auto()
    LEFT_ON = auto()
    UNCALLED = auto()
    """The switch is named, and not called."""
    SWITCHED_ON = auto()
    """For a pass that trains nothing."""
    OUT_OF_REACH = auto()
    """The model is switched off, and this layer or function does not hear of it."""


@dataclass(frozen=True)
class WrongSwitch:
    slip: Slip
    effect: Effect
    place: Place
    """The line to edit."""
    made: Place
    run: Place
    """The pass that has the wrong mode."""
    advice: str
