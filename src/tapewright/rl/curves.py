"""`plot`: learning curves, one for each group of runs that differ only in their seed. Needs no TensorFlow."""

from __future__ import annotations

import json
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from tapewright.atomic import replacing
from tapewright.errors import UsageError
from tapewright.outputs import Kind, require_replaceable
from tapewright.rl.aggregate import estimate
from tapewright.rl.common import Array, log, unknown
from tapewright.rl.runs.folder import Record, RunFolder

FORMATS = ("png", "svg", "pdf")
POINTS = 200
PANELS_IN_A_ROW = 3
COLOURS = matplotlib.colormaps["tab10"](range(10))
_PLOT = Kind("plot", rb"(?s)(\x89PNG|<\?xml|%PDF).*(Software\0|<dc:title>|/Creator \()Matplotlib v")


@dataclass(frozen=True)
class Series:
    """One run's values of one metric."""

    record: Record
    finished: bool
    x: Array
    y: Array


def plot(folders: Sequence[Path], output: Path, metric: str = "mean_return", x: str = "step") -> None:
    """One panel for each environment, since the returns of two cannot be compared."""
    kind = output.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise UsageError(f"the plot's name must end in .png, .svg or .pdf: {output}")
    require_replaceable(output, _PLOT)
    by_env = defaultdict(list)
    for series in read_series(folders, metric, x):
        by_env[series.record.env].append(series)

    columns = min(len(by_env), PANELS_IN_A_ROW)
    rows = -(-len(by_env) // columns)
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):  # names are plain text
        figure = Figure((6.4 * columns, 4.2 * rows), layout="constrained")
        for number, (env, runs) in enumerate(by_env.items(), 1):
            axes = figure.add_subplot(rows, columns, number, title=env, xlabel=x, ylabel=metric)
            _draw(axes, group(runs))
        with replacing(output) as file:
            figure.savefig(file, format=kind, dpi=110)


def read_series(folders: Sequence[Path], metric: str, x: str) -> list[Series]:
    """A folder that is no run itself stands for all the runs below it."""
    paths: dict[Path, Path] = {}
    for folder in folders:
        below = [] if RunFolder(folder).started else sorted(folder.glob("**/run.json"))
        paths |= {path.resolve(): path for path in [file.parent for file in below] or [folder]}

    found, empty, metrics = [], [], set[str]()
    for run in map(RunFolder, paths.values()):
        record, rows = run.record(), run.metrics()
        metrics.update(*rows[:1])
        points = np.array([(row.get(x), row.get(metric)) for row in rows], float).reshape(-1, 2)
        if len(points := points[np.isfinite(points).all(1)]):
            found.append(Series(record, run.finished, points[:, 0], points[:, 1]))
        else:
            empty.append(str(run.path))
    if metrics and metric not in metrics:
        raise unknown("metric", metric, metrics)
    if not found:
        raise UsageError(f"there is no {metric} to plot yet in {', '.join(empty)}")
    if empty:
        log.warning("left out, having no %s yet: %s", metric, ", ".join(empty))
    return found


def group(runs: Sequence[Series]) -> dict[str, list[Series]]:
    """Runs by a label that holds the algorithm and whatever differs among that algorithm's runs."""
    groups = defaultdict(list)
    for run in runs:
        own = _choices(run.record)
        peers = [_choices(other.record) for other in runs if other.record.algorithm == run.record.algorithm]
        differing = [key for key in sorted(own) if any(peer.get(key) != own[key] for peer in peers)]
        words = [f"{key}={json.dumps(own[key], separators=(',', ':'))}" for key in differing]
        groups[" ".join([run.record.algorithm, *words])].append(run)
    return groups


def band(runs: Sequence[Series]) -> tuple[Array, Array]:
    """Common points, and an `Estimate` at each from the runs that have a value there."""
    x = np.unique(np.concatenate([run.x for run in runs]))
    x = x[x >= max(run.x[0] for run in runs)]  # before that, the curve would be the quickest seed's alone
    x = x[np.unique(np.linspace(0, len(x) - 1, POINTS).round().astype(int))]
    # A run that finished early keeps its last value. Dropping it would leave only the slow seeds.
    table = np.array([np.interp(x, run.x, run.y, np.nan, None if run.finished else np.nan) for run in runs])
    return x, np.array([estimate(column[~np.isnan(column)]) for column in table.T])


def _choices(record: Record) -> dict[str, Any]:
    choices = {**record.settings, "network": record.custom_network}
    choices.pop("checkpoint_seconds", None)  # it has no effect on learning
    options = choices.pop("env", {})
    return choices | {f"env.{key}": value for key, value in options.items()}


def _draw(axes: Axes, groups: dict[str, list[Series]]) -> None:
    lines, labels = [], []
    for number, (label, runs) in enumerate(groups.items()):
        x, estimates = band(runs)
        middle, low, high = estimates.T
        colour, dashes = COLOURS[number % len(COLOURS)], ("-", "--", ":")[number // len(COLOURS) % 3]
        lines += axes.plot(x, middle, dashes, color=colour, marker="o" if len(x) == 1 else "")
        axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        labels.append(textwrap.fill(label + (f" ({len(runs)} seeds)" if len(runs) > 1 else ""), 70))
    axes.legend(lines, labels, fontsize="small")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
