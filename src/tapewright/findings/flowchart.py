"""One gradient call as a picture: the way from its variables to its loss, by source line and layer."""

from __future__ import annotations

from typing import Literal, NamedTuple

from tapewright.findings.model import Location


class Box(NamedTuple):
    """A group of variables, the work of one source line or layer, or the loss."""

    kind: Literal["variables", "step", "loss"]
    title: str
    location: Location | None
    live: bool
    """Whether gradient from the loss arrives here."""
    cut: str | None = None
    """The rule, where this is the place at which the gradient stops."""


class VariableGradient(NamedTuple):
    name: str
    shape: tuple[int | None, ...]
    state: Literal["flows", "none", "zero"]
    norm: float | None = None
    """Unknown in a compiled step that could not be replayed."""


class Flowchart(NamedTuple):
    call: Location
    boxes: tuple[Box, ...]
    """In the order of the forward pass: an arrow always leads to a later box."""
    arrows: tuple[tuple[int, int], ...]
    gradients: tuple[VariableGradient, ...]
