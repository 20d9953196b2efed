"""Findings as terminal text, JSON, SARIF, GitHub annotations or HTML: one module for each format."""

from __future__ import annotations

from importlib import import_module
from typing import TextIO

from tapewright.findings import Finding, Report
from tapewright.report import full, terminal
from tapewright.report.formats import Format

__all__ = ["Format", "print_finding", "print_report", "print_shares", "print_summary", "render"]


def render(report: Report, format: Format = Format.FULL) -> str:
    """The whole report, without colour."""
    # Imported on demand: `check` has to start quickly.
    text: str = import_module(f"{__name__}.{format.value}").render(report)
    return text


def print_report(report: Report, stream: TextIO, format: Format = Format.FULL) -> None:
    terminal.write(full.pieces(report) if format is Format.FULL else [(render(report, format), "")], stream)


def print_finding(finding: Finding, stream: TextIO) -> None:
    """One finding in the full format, for a caller that shows each as soon as it is found."""
    terminal.write(full.finding_pieces(finding), stream)


def print_summary(report: Report, stream: TextIO) -> None:
    """What follows the findings in the full format: what was not checked, and the count."""
    terminal.write(full.summary_pieces(report), stream)


def print_shares(report: Report, stream: TextIO) -> None:
    from tapewright.report import shares

    terminal.write(shares.tables(report), stream)
