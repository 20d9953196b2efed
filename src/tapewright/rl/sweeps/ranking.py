"""The points of a grid in order of merit, as a table and as CSV."""

from __future__ import annotations

import csv
import io
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tapewright.atomic import replacing
from tapewright.rl.aggregate import Estimate, estimate
from tapewright.rl.sweeps.grid import Trial

COLUMNS = ("rank", "settings", "return", "low", "high", "seeds", "failed")


@dataclass(frozen=True)
class Standing:
    label: str
    score: Estimate | None
    finished: int
    failed: int


def rank(trials: Sequence[Trial], scores: Mapping[Trial, float]) -> list[Standing]:
    """Best first. A trial without a score has failed."""
    by_label = defaultdict(list)
    for trial in trials:
        by_label[trial.label].append(trial)
    standings = []
    for label, seeds in by_label.items():
        own = np.array([scores[trial] for trial in seeds if trial in scores])
        standings.append(
            Standing(label, estimate(own) if own.size else None, own.size, len(seeds) - own.size)
        )
    return sorted(standings, key=lambda standing: -standing.score.middle if standing.score else math.inf)


def table(standings: Sequence[Standing]) -> str:
    rows = _rows(standings, ".2f")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = ["<" if name == "settings" else ">" for name in COLUMNS]
    return "\n".join("  ".join(map("{:{}{}}".format, row, sides, widths)) for row in rows)


def write_ranking(standings: Sequence[Standing], path: Path) -> None:
    """A label begins with a setting's name, so no spreadsheet takes it for a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_rows(standings, ".12g"))
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _rows(standings: Sequence[Standing], number_format: str) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = [COLUMNS]
    for place, each in enumerate(standings, 1):
        figures = [format(figure, number_format) for figure in each.score] if each.score else [""] * 3
        rows.append([str(place), each.label, *figures, str(each.finished), str(each.failed)])
    return rows
