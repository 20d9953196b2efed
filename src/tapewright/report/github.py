"""GitHub Actions workflow commands, which become annotations on a pull request."""

from __future__ import annotations

from tapewright.findings import Finding, Location, Report
from tapewright.report.text import harmless, position


def render(report: Report) -> str:
    errors = [_finding(finding) for finding in (*report.findings, *report.warnings)]
    warnings = [
        _command("warning", {"title": "tapewright", "file": skipped.path}, [f"not checked: {skipped.reason}"])
        for skipped in report.not_checked
    ]
    notices = [
        _command("notice", _properties("tapewright", site.location), [f"unknown: {site.reason}"])
        for site in (report.unknown if report.lists_all_unknown else ())
    ]
    return "".join(errors + warnings + notices)


def _finding(finding: Finding) -> str:
    where = finding.location
    story = [f"{position(step.location)}: {step.message}" for step in finding.related]
    lines = [f"{position(where)}: {finding.message}", *story, *f"help: {finding.help}".split("\n")]
    return _command(finding.level, _properties(f"tapewright ({finding.rule})", where), lines)


def _properties(title: str, where: Location) -> dict[str, object]:
    properties: dict[str, object] = {"title": title, "file": where.path}
    if where.cell is None:  # a cell's lines are not the file's
        properties |= {"line": where.line, "endLine": where.end_line}
        if where.line == where.end_line:  # GitHub refuses columns on a span of several lines
            properties |= {"col": where.column, "endColumn": where.end_column}
    return properties


def _command(level: str, properties: dict[str, object], lines: list[str]) -> str:
    listed = ",".join(
        f"{name}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {listed}::{'%0A'.join(map(_escape, lines))}\n"


def _escape(text: str) -> str:
    return harmless(text).replace("%", "%25")
