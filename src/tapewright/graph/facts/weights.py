"""What was done to weights outside any forward pass."""

from __future__ import annotations

from typing import NamedTuple

from tapewright.graph.nodes import Node
from tapewright.source.places import Place


class Filled(NamedTuple):
    """Every element of a weight was set to one number, after it was made."""

    weight: Node
    place: Place
