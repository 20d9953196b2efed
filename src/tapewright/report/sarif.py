"""SARIF 2.1.0, with every field that GitHub's code scanning requires."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from urllib.parse import quote

from tapewright.findings import Finding, Level, Location, Report
from tapewright.report.versions import versions
from tapewright.rules import RuleText, rule_named
from tapewright.rules.pages import explanation


def render(report: Report) -> str:
    found = [*report.findings, *report.warnings]
    levels = {finding.rule: finding.level for finding in found}
    rules = [_rule(rule_named(name), levels[name], _framework(name, found)) for name in sorted(levels)]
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
    used, fingerprints = versions(report), _fingerprints(found)
    run = {
        "tool": {"driver": {"name": "tapewright", "version": used["tapewright"], "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_result(finding, fingerprints[finding]) for finding in found],
        "properties": {"versions": used},
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2) + "\n"


def _framework(rule: str, found: list[Finding]) -> str | None:
    """A log describes a rule once, so one that was found in several frameworks speaks for them all."""
    frameworks = {finding.framework for finding in found if finding.rule == rule}
    return frameworks.pop() if len(frameworks) == 1 else None


def _rule(rule: RuleText, level: Level, framework: str | None) -> dict[str, object]:
    guides = {name: guide for name, guide in rule.guides.items() if framework in (name, None)}
    remedies = dict.fromkeys(remedy for guide in guides.values() for remedy in guide.remedies)
    openings = {guide.paragraphs[0] for guide in guides.values()}
    return {
        "id": rule.name,
        "shortDescription": _message(rule.summary_for(framework)),
        "fullDescription": _message(openings.pop() if len(openings) == 1 else rule.summary),
        "help": {**_message("\n".join(remedies)), "markdown": _literal(explanation(rule, framework))},
        "defaultConfiguration": {"level": level},
    }


def _result(finding: Finding, fingerprint: str) -> dict[str, object]:
    return {
        "ruleId": finding.rule,
        "level": finding.level,
        "message": _message(f"{finding.message}\nhelp: {finding.help}"),
        "locations": [_location(finding.location, finding.label)],
        "relatedLocations": [
            {"id": number, **_location(step.location, step.message)}
            for number, step in enumerate(finding.related, 1)
        ],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},  # the only name that GitHub reads
        "properties": {"symptom": finding.symptom, "variables": finding.variables},
    }


def _fingerprints(findings: list[Finding]) -> dict[Finding, str]:
    """They outlast moved and respaced lines. Findings on lines that read alike are numbered from the top."""
    seen, fingerprints = Counter[str](), {}
    for finding in sorted(findings, key=lambda f: (f.location.cell or 0, f.location.line, f.location.column)):
        identity = [finding.rule, _uri(finding.location.path), "".join(finding.location.text.split())]
        digest = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]
        seen[digest] += 1
        fingerprints[finding] = f"{digest}:{seen[digest]}"
    return fingerprints


def _location(location: Location, label: str) -> dict[str, object]:
    if location.cell is not None:  # a cell's lines are not the file's, and GitHub needs a region all the same
        label = f"cell {location.cell}, line {location.line}: {label}"
        location = Location(location.path, 1, 1, 1, 1)
    region = {
        "startLine": location.line,
        "startColumn": location.column,
        "endLine": location.end_line,
        "endColumn": location.end_column,
    }
    return {"physicalLocation": {**_file(location.path), "region": region}, "message": _message(label)}


def _file(path: str) -> dict[str, object]:
    return {"artifactLocation": {"uri": _uri(path)}}


def _uri(path: str) -> str:
    file = Path(path)
    return file.as_uri() if file.is_absolute() else quote(os.fsencode(file.as_posix()))


def _message(text: str) -> dict[str, str]:
    # SARIF reads `[text](target)` as a link, and `layers[0](x)` is ordinary Python.
    return {"text": _literal(text).replace("](", "\\](")}


def _literal(text: str) -> str:
    """SARIF reads `{0}` as a placeholder."""
    return text.replace("{", "{{").replace("}", "}}")
