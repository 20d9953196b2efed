"""What trains what: the gradient that each term of a loss gives each layer, over the steps."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from tapewright.findings.model import Location

Series = dict[int, float]
"""By step."""


class Term(NamedTuple):
    title: str
    location: Location | None


WHOLE_LOSS = Term("whole loss", None)


class Layer(NamedTuple):
    network: str
    name: str


class Share(NamedTuple):
    """There is none for a layer that the term does not reach."""

    step: int
    term: int
    layer: int
    norm: float


class Move(NamedTuple):
    step: int
    layer: int
    update: float
    weights: float
    """Both are norms, and this is the one before the update."""


@dataclass
class Shares:
    """Of one gradient call. Terms and layers are referred to by their positions here."""

    call: Location
    terms: list[Term] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    gradients: list[Share] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)

    @property
    def steps(self) -> list[int]:
        return sorted({share.step for share in self.gradients})

    @property
    def networks(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for index, layer in enumerate(self.layers):
            found[layer.network].append(index)
        return dict(found)

    def gradient(self, term: int, layers: list[int]) -> Series:
        """The norm over all of these layers."""
        return _norms(
            [(each.step, each.norm) for each in self.gradients if each.term == term and each.layer in layers]
        )

    def relative_update(self, layers: list[int]) -> Series:
        """Weights that are all zero have none."""
        moves = [move for move in self.moves if move.layer in layers]
        updates, weights = (
            _norms([(m.step, m.update) for m in moves]),
            _norms([(m.step, m.weights) for m in moves]),
        )
        return {step: update / weights[step] for step, update in updates.items() if weights[step]}


def _norms(parts: list[tuple[int, float]]) -> Series:
    total: Series = {}
    for step, norm in parts:
        total[step] = math.hypot(total.get(step, 0.0), norm)
    return total
