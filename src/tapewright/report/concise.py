"""One line for each finding, in the shape that editors jump to."""

from tapewright.findings import Report
from tapewright.report.full import summary_pieces
from tapewright.report.terminal import plain
from tapewright.report.text import harmless, position


def render(report: Report) -> str:
    found = (*report.findings, *report.warnings)
    lines = [f"{position(f.location)}: {harmless(f'{f.level}[{f.rule}] {f.message}')}\n" for f in found]
    return "".join(lines) + plain(summary_pieces(report))
