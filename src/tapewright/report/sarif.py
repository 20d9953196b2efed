"""SARIF 2.1.0, for code-scanning services."""

from __future__ import annotations

import json
import os
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from tapewright.findings import Finding, Location, Report


def render(report: Report) -> str:
    found = (*report.findings, *report.warnings)
    rules = [
        {"id": rule, "help": {"text": f"Run `tapewright explain {rule}`."}}
        for rule in sorted({finding.rule for finding in found})
    ]
    notifications = [
        {
            "level": "warning",
            "message": _message(f"not checked: {skipped.reason}"),
            "locations": [{"physicalLocation": _file(skipped.path)}],
        }
        for skipped in report.not_checked
    ]
    notifications += [
        {
            "level": "note",
            "message": _message(f"unknown: {site.reason}"),
            "locations": [_location(site.location, "unknown")],
        }
        for site in report.unknown
    ]
    run = {
        "tool": {"driver": {"name": "tapewright", "version": version("tapewright"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_result(finding) for finding in found],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2) + "\n"


def _result(finding: Finding) -> dict[str, object]:
    return {
        "ruleId": finding.rule,
        "level": finding.level,
        "message": _message(f"{finding.message}\nhelp: {finding.help}"),
        "locations": [_location(finding.location, finding.label)],
        "relatedLocations": [
            {"id": number, **_location(step.location, step.message)}
            for number, step in enumerate(finding.related, 1)
        ],
        "properties": {"symptom": finding.symptom, "variables": finding.variables},
    }


def _location(location: Location, label: str) -> dict[str, object]:
    physical = _file(location.path)
    if location.cell is None:
        physical["region"] = {
            "startLine": location.line,
            "startColumn": location.column,
            "endLine": location.end_line,
            "endColumn": location.end_column,
        }
    else:  # a cell's lines are not the file's, and a region would point into the notebook's JSON
        label = f"cell {location.cell}, line {location.line}: {label}"
    return {"physicalLocation": physical, "message": _message(label)}


def _file(path: str) -> dict[str, object]:
    file = Path(path)
    return {
        "artifactLocation": {
            "uri": file.as_uri() if file.is_absolute() else quote(os.fsencode(file.as_posix()))
        }
    }


def _message(text: str) -> dict[str, str]:
    # SARIF reads `[text](target)` as a link, and `layers[0](x)` is ordinary Python.
    return {"text": text.replace("](", "\\](")}
