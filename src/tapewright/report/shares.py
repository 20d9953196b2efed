"""What trains what, as a table of medians over the sampled steps."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from tapewright.findings import Report
from tapewright.findings.shares import WHOLE_LOSS, Series, Shares
from tapewright.report.terminal import Piece, width
from tapewright.report.text import count, document, harmless, word_for_variable

UPDATE = "update / weights"
_LONGEST_TITLE = 22


class Row(NamedTuple):
    title: str
    is_network: bool
    cells: list[str]
    """One for each term, and then the update."""


def order(shares: Shares) -> list[int]:
    """Of the terms, with the whole last."""
    return sorted(range(len(shares.terms)), key=lambda index: shares.terms[index] == WHOLE_LOSS)


def rows(shares: Shares) -> Iterator[Row]:
    def cells(layers: list[int]) -> list[str]:
        every = [*(shares.gradient(term, layers) for term in order(shares)), shares.relative_update(layers)]
        return list(map(_typical, every))

    for network, layers in shares.networks.items():
        yield Row(network, True, cells(layers))
        yield from (Row(shares.layers[each].name, False, cells([each])) for each in layers if layers[1:])


def method(shares: Shares) -> str:
    steps = shares.steps
    return f"Gradient norms: the median of {count(len(steps), 'step')}, sampled up to step {steps[-1]:,}"


def tables(report: Report) -> Iterator[Piece]:
    measured = [shares for shares in report.shares if shares.gradients]
    for shares in measured:
        yield from _table(shares)
    if report.gradient_calls and not measured:
        trained = f"{word_for_variable(report.sites)}s"
        yield f"What trains what: no step takes gradients for {trained} and can be seen or replayed.\n", ""


def _table(shares: Shares) -> Iterator[Piece]:
    terms = [shares.terms[index] for index in order(shares)]
    head = ["", *(_short(term.title) for term in terms), UPDATE]
    lines = ["", *(f"line {term.location.line}" if term.location else "" for term in terms), ""]
    body = [
        ([f"{'' if row.is_network else '  '}{harmless(row.title)}", *row.cells], row) for row in rows(shares)
    ]
    widths = [
        max(map(width, column)) for column in zip(head, lines, *(cells for cells, _ in body), strict=True)
    ]

    def line(cells: list[str]) -> str:
        gaps = [" " * (most - width(cell)) for cell, most in zip(cells, widths, strict=True)]
        right = (gap + cell for gap, cell in zip(gaps[1:], cells[1:], strict=True))
        return "   ".join([cells[0] + gaps[0], *right]).rstrip() + "\n"

    yield f"What trains what at {harmless(document(shares.call))}:{shares.call.line}\n", "bold"
    yield f"{method(shares)}\n\n", "dim"
    yield line(head), "bold"
    if any(lines):
        yield line(lines), "dim"
    yield from ((line(cells), "bold" if row.is_network else "") for cells, row in body)
    yield "\n", ""


def _short(title: str) -> str:
    title = harmless(title)
    return title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 3]}..."


def _typical(series: Series) -> str:
    if not series:
        return "-"
    return f"{value:.1e}" if (value := median(series.values())) else "0"
