"""The default format: each finding with its source, in the manner of rustc."""

from __future__ import annotations

from collections.abc import Iterator

from tapewright.findings import Finding, Location, Report
from tapewright.report.excerpt import excerpt
from tapewright.report.terminal import Piece, plain, width
from tapewright.report.text import document, harmless, position, shown_unknown, verdict

_CAUSE, _FRAME, _NOTE = "bold red", "bold blue", "bold yellow"
_NEWLINE: Piece = ("\n", "")


def render(report: Report) -> str:
    return plain(pieces(report))


def pieces(report: Report) -> Iterator[Piece]:
    for finding in (*report.findings, *report.warnings):
        yield from finding_pieces(finding)
    yield from summary_pieces(report)


def finding_pieces(finding: Finding) -> Iterator[Piece]:
    rule = harmless(finding.rule)
    yield from [
        (f"{finding.level}[{rule}]", _CAUSE if finding.level == "error" else _NOTE),
        (f": {harmless(finding.message)}", "bold"),
        _NEWLINE,
    ]
    spans = [(finding.location, finding.label), *((step.location, step.message) for step in finding.related)]
    gutter = " " * max(len(str(location.end_line)) for location, _ in spans)
    previous: Location | None = None
    for location, label in spans:
        if previous is None or document(previous) != document(location) or not location.text:
            arrow = "-->" if previous is None else ":::"
            yield from [(f"{gutter}{arrow} ", _FRAME), (position(location), ""), _NEWLINE]
            yield from [(f"{gutter} |", _FRAME), _NEWLINE]
        yield from _span(location, label, gutter, previous)
        previous = location
    for name, note in (("help", finding.help), ("more", f"tapewright explain {rule}")):
        if note:
            text = f"\n{gutter}         ".join(map(harmless, note.split("\n")))
            yield from [(f"{gutter} = ", _FRAME), (name, "bold"), (f": {text}", ""), _NEWLINE]
    yield _NEWLINE


def summary_pieces(report: Report) -> Iterator[Piece]:
    for skipped in report.not_checked:
        yield from [("not checked", _NOTE), (harmless(f": {skipped.path}: {skipped.reason}"), "")]
        yield _NEWLINE
    shown = shown_unknown(report)
    for site in shown:
        yield from [
            ("unknown", _NOTE),
            (f": {position(site.location)}: {harmless(site.reason or '')}", ""),
            _NEWLINE,
        ]
    if rest := len(report.unknown) - len(shown):
        yield from [("unknown", _NOTE), (f": {rest:,} more; --show-unknown lists them all", ""), _NEWLINE]
    yield from [(verdict(report), "bold"), _NEWLINE]


def _span(location: Location, label: str, gutter: str, previous: Location | None) -> Iterator[Piece]:
    mark, style = ("^", _CAUSE) if previous is None else ("-", _FRAME)
    lines = excerpt(location)
    if not lines:
        yield from [(f"{gutter} | ", _FRAME), (harmless(label), style), _NEWLINE]
    expected = location.line
    for line in lines:
        if line.number != expected:
            yield from [("...", _FRAME), _NEWLINE]
        expected = line.number + 1
        if not (previous and _same_line(previous, location) and excerpt(previous)[0].text == line.text):
            yield from [(f"{line.number:>{len(gutter)}} |", _FRAME), (f" {line.text}".rstrip(), ""), _NEWLINE]
        if line.inside or line is lines[-1]:
            marks = mark * max(1, width(line.inside)) + (f" {harmless(label)}" if line is lines[-1] else "")
            yield from [(f"{gutter} | ", _FRAME), (" " * width(line.before), ""), (marks.rstrip(), style)]
            yield _NEWLINE


def _same_line(first: Location, second: Location) -> bool:
    lines = {first.line, first.end_line, second.line, second.end_line}
    return len(lines) == 1 and document(first) == document(second) and bool(first.text)
