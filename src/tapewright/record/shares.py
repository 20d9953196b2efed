"""Collect what trains what, as the frameworks measure it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from tapewright.analysis import Flow
from tapewright.analysis.shares import written_terms
from tapewright.findings import Report
from tapewright.findings.shares import Layer, Move, Share, Shares, Term
from tapewright.record import calls
from tapewright.record.events import GradientEvent
from tapewright.record.joining import Trips
from tapewright.record.values import Value

T = TypeVar("T")
_MOST_CALLS, _MOST_LAYERS = 24, 400


def steps_between_samples(step: int) -> int:
    """So that 10,000 steps give about 80 samples, and a million about 130."""
    return step // 10


def by_layer(norms: Iterable[tuple[Layer, float | None]]) -> dict[Layer, float]:
    total: dict[Layer, float] = defaultdict(float)
    for layer, norm in norms:
        if norm is not None:
            total[layer] = math.hypot(total[layer], norm)
    return total


class Collector:
    def __init__(self, report: Report, trips: Trips) -> None:
        self._report, self._trips = report, trips
        self._shares: dict[object, Shares] = {}

    def terms(self, event: GradientEvent) -> dict[Term, list[Value]]:
        view = calls.describe(event, self._trips, None, (), vanishes=False)
        found = written_terms(Flow(view.call))
        return {term: [view.values[node] for node in nodes] for term, nodes in found.items()}

    def note_gradient(
        self, event: GradientEvent, step: int, term: Term, norms: Mapping[Layer, float]
    ) -> None:
        if shares := self._of(event):
            index = _position(shares.terms, term)
            shares.gradients += [
                Share(step, index, _position(shares.layers, layer), norm)
                for layer, norm in norms.items()
                if math.isfinite(norm) and (layer in shares.layers or len(shares.layers) < _MOST_LAYERS)
            ]

    def note_move(self, event: GradientEvent, step: int, layer: Layer, update: float, weights: float) -> None:
        shares = self._of(event)
        if shares and layer in shares.layers and math.isfinite(update + weights):
            shares.moves.append(Move(step, shares.layers.index(layer), update, weights))

    def _of(self, event: GradientEvent) -> Shares | None:
        if event.stack not in self._shares and len(self._shares) < _MOST_CALLS:
            shares = self._shares[event.stack] = Shares(self._trips.syntax.place(event.stack).location)
            self._report.shares.append(shares)
        return self._shares.get(event.stack)


def _position(items: list[T], item: T) -> int:
    if item not in items:
        items.append(item)
    return items.index(item)
