"""What happened outside the framework."""

from __future__ import annotations

from typing import NamedTuple

from tapewright.graph.nodes import Node
from tapewright.source.places import Place


class HostWarning(NamedTuple):
    """NumPy warned that it made a NaN or an infinity."""

    place: Place
    message: str
    entries: list[Node]
    """The values from outside that may have been computed from it."""
