"""Live progress on stderr: a bar on a terminal, and elsewhere a line every few seconds."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from tapewright.rl.runs.table import Row


@contextmanager
def showing_progress(first: int, total: int, visible: bool) -> Iterator[Callable[[int, Row | None], None]]:
    """Yields a function to call with the current step, and with each new row of metrics."""
    console = Console(stderr=True)
    live = visible and (console.is_terminal or console.is_jupyter)
    bar = Progress(BarColumn(12), TextColumn("{task.description}"), console=console, auto_refresh=False)
    task = bar.add_task("starting", total=total, completed=first)
    began = shown = time.monotonic()
    returns: dict[str, float] = {}

    def show(step: int, row: Row | None) -> None:
        nonlocal shown
        for label, column in (
            ("return", "mean_return"),
            ("success", "success_rate"),
            ("greedy", "eval_return"),
        ):
            if row and (value := row.get(column)) is not None:
                returns[label] = value
        if not visible or (time.monotonic() - shown < (0.2 if live else 5) and step < total):
            return
        shown = time.monotonic()
        rate = (step - first) / max(shown - began, 1e-9)
        left = timedelta(seconds=round(max(total - step, 0) / rate))
        scores = "".join(f"{label} {value:.4g}  " for label, value in returns.items())
        text = f"{step:,}/{total:,}  {rate:,.0f} steps/s  {scores}{left} left"
        if live:
            bar.update(task, completed=step, description=text, refresh=True)
        else:
            print(text, file=sys.stderr, flush=True)

    with bar if live else nullcontext():
        yield show
