"""`plot`: learning curves, one for each group of runs that differ only in their seed. Needs no TensorFlow."""

from __future__ import annotations

import json
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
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
from tapewright.rl.runs.archive import DamagedError
from tapewright.rl.runs.folder import Record, RunFolder
from tapewright.rl.runs.identity import same_environment, title
from tapewright.rl.settings import INCIDENTAL, Settings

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
    steps: Array
    path: Path


def plot(folders: Sequence[Path], output: Path, metric: str = "mean_return", x: str = "step") -> None:
    """One panel for each environment, since the returns of two cannot be compared."""
    kind = output.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise UsageError(f"the plot's name must end in .png, .svg or .pdf: {output}")
    require_replaceable(output, _PLOT)
    by_env = panels(read_series(folders, metric, x))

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
        record, rows = _checked_record(run), run.metrics()
        metrics.update(*rows[:1])
        points = np.array([(row.get(x), row.get(metric), row["step"]) for row in rows], float).reshape(-1, 3)
        if len(points := points[np.isfinite(points).all(1)]):
            found.append(Series(record, run.finished, points[:, 0], points[:, 1], points[:, 2], run.path))
        else:
            empty.append(str(run.path))
    if metrics and metric not in metrics:
        raise unknown("metric", metric, metrics)
    if not found:
        raise UsageError(f"there is no {metric} to plot yet in {', '.join(empty)}")
    if empty:
        log.warning("left out, having no %s yet: %s", metric, ", ".join(empty))
    return found


def panels(runs: Sequence[Series]) -> dict[str, list[Series]]:
    """Runs by the title of their environment. Where two share one, a folder's name tells them apart."""
    found: list[list[Series]] = []
    for run in runs:
        for panel in found:
            if all(_comparable(run.record, other.record) for other in panel):
                panel.append(run)
                break
        else:
            found.append([run])
    titles = [title(panel[0].record) for panel in found]
    counts = Counter(titles)
    return {
        name if counts[name] == 1 else f"{name}, as in {panel[0].path}": panel
        for name, panel in zip(titles, found, strict=True)
    }


def group(runs: Sequence[Series]) -> dict[str, list[Series]]:
    """The runs of each curve, by its label. They have one environment and one setting, and no seed twice."""
    groups: dict[str, list[Series]] = {}
    by_env = panels(runs)
    for env, panel in by_env.items():
        for label, alike in _by_choices(panel).items():
            groups |= _by_repeat(label if len(by_env) == 1 else f"{env}: {label}", alike)
    return groups


def band(runs: Sequence[Series]) -> tuple[Array, Array]:
    """Common points, and an `Estimate` at each from the runs that have a value there."""
    x = np.unique(np.concatenate([run.x for run in runs]))
    x = x[x >= max(run.x[0] for run in runs)]  # before that, the curve would be the quickest seed's alone
    x = x[np.unique(np.linspace(0, len(x) - 1, POINTS).round().astype(int))]
    # A run that finished early keeps its last value. Dropping it would leave only the slow seeds.
    table = np.array([np.interp(x, run.x, run.y, np.nan, None if run.finished else np.nan) for run in runs])
    return x, np.array([estimate(column[~np.isnan(column)]) for column in table.T])


def _checked_record(run: RunFolder) -> Record:
    """Only the settings that all algorithms share are checked, since the others' classes need TensorFlow."""
    record = run.record()
    kinds = (int | float | None, list | tuple, str, dict)
    for name, default in asdict(Settings()).items():
        value = record.settings.get(name, default)
        if not any(isinstance(value, kind) and isinstance(default, kind) for kind in kinds):
            raise DamagedError(run.path / "run.json", f"the setting {name} cannot be {json.dumps(value)}")
    return record


def _comparable(a: Record, b: Record) -> bool:
    """An option such as a board's size may change the spaces. Those runs share a panel, under two labels."""
    if a.settings.get("env") != b.settings.get("env"):
        b = replace(b, observation_space=a.observation_space, action_space=a.action_space)
    return same_environment(a, b)


def _by_choices(runs: Sequence[Series]) -> dict[str, list[Series]]:
    """Runs by a label that holds the algorithm and whatever differs among that algorithm's runs."""
    groups = defaultdict(list)
    for run in runs:
        own, name = _choices(run.record), run.record.algorithm_name
        peers = [_choices(other.record) for other in runs if other.record.algorithm_name == name]
        differing = [key for key in sorted(own) if any(peer.get(key) != own[key] for peer in peers)]
        words = [f"{key}={json.dumps(own[key], separators=(',', ':'))}" for key in differing]
        groups[" ".join([name, *words])].append(run)
    return groups


def _by_repeat(label: str, runs: Sequence[Series]) -> dict[str, list[Series]]:
    """A seed that was run again is no new evidence: it is left out, or drawn apart if it went another way."""
    groups = defaultdict(list)
    by_seed: dict[int, list[Series]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.record.seed, -run.steps[-1], not run.finished)):
        earlier = by_seed[seed := run.record.seed]
        if twin := next((other for other in earlier if _agree(run, other)), None):
            log.warning("left out %s, which repeats seed %d of %s", run.path, seed, twin.path)
            continue
        if earlier:
            log.warning(
                "%s is drawn apart: it has the seed of %s, but another curve", run.path, earlier[0].path
            )
        groups[f"{label}, seed {seed} again in {run.path}" if earlier else label].append(run)
        earlier.append(run)
    return groups


def _agree(a: Series, b: Series) -> bool:
    """By step, since two runs never agree on the clock, and to the digits that a spreadsheet keeps."""
    common, in_a, in_b = np.intersect1d(a.steps, b.steps, return_indices=True)
    return len(common) > 0 and np.allclose(a.y[in_a], b.y[in_b], rtol=1e-6, atol=1e-9)


def _choices(record: Record) -> dict[str, Any]:
    choices = {"action_mask": False, **record.settings, "network": record.custom_network}
    choices |= {"eval_env": record.eval_env, "init_from": record.init_from}
    choices = {name: value for name, value in choices.items() if name not in INCIDENTAL}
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
