"""JSON, version 1. Fields are spelled out, so that a change to the model cannot change the format."""

from __future__ import annotations

import json

from tapewright.findings import Finding, Location, Report, Site
from tapewright.report.versions import versions


def render(report: Report) -> str:
    data: dict[str, object] = {
        "version": 1,
        "findings": [_finding(finding) for finding in report.findings],
        "not_checked": [{"path": skipped.path, "reason": skipped.reason} for skipped in report.not_checked],
        "warnings": [_finding(warning) for warning in report.warnings],
        "sites": [_site(site) for site in report.sites],
        "versions": versions(report),
    }
    if report.gradient_calls is not None:
        data |= {"gradient_calls": report.gradient_calls, "script_status": report.script_status}
    return json.dumps(data, indent=2) + "\n"


def _finding(finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "symptom": finding.symptom,
        "message": finding.message,
        "help": finding.help,
        "variables": finding.variables,
        "location": _location(finding.location),
        "related": [
            {"message": step.message, "location": _location(step.location)} for step in finding.related
        ],
    }


def _site(site: Site) -> dict[str, object]:
    entry: dict[str, object] = {"location": _location(site.location), "verdict": site.verdict}
    return entry if site.reason is None else entry | {"reason": site.reason}


def _location(location: Location) -> dict[str, object]:
    span: dict[str, object] = {
        "path": location.path,
        "line": location.line,
        "column": location.column,
        "end_line": location.end_line,
        "end_column": location.end_column,
    }
    return span if location.cell is None else span | {"cell": location.cell}
