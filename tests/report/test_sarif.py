"""What SARIF 2.1.0 and GitHub's code scanning ask of a report."""

import json
from dataclasses import replace

import pytest

from tapewright.findings import Finding, Location, NotChecked, Related, Report
from tapewright.report import Format, render
from tapewright.rules import ALL_RULES

CUT = Location("my agent.py", 9, 5, 9, 14, text="q = q.numpy()")
FINDING = Finding("host-escape", "none", "the loss is cut off", "stops here", "keep it", CUT)


def run_of(*findings, **more):
    (run,) = json.loads(render(Report(list(findings), **more), Format.SARIF))["runs"]
    return run


def moved(**changes):
    return replace(FINDING, location=replace(CUT, **changes))


def fingerprints(*findings):
    return [each["partialFingerprints"]["primaryLocationLineHash"] for each in run_of(*findings)["results"]]


@pytest.mark.parametrize("name", ALL_RULES)
def test_a_rule_has_the_texts_that_github_requires_within_its_limits(name):
    (rule,) = run_of(replace(FINDING, rule=name, level="warning"))["tool"]["driver"]["rules"]
    assert (rule["id"], rule["defaultConfiguration"]["level"]) == (name, "warning")
    assert all(0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription"))
    assert rule["help"]["text"]
    assert "```diff" in rule["help"]["markdown"]


def test_every_location_has_a_uri_and_a_region():
    in_cell = Related("back", replace(CUT, path="a.ipynb", cell=2))
    (result,) = run_of(replace(FINDING, related=(in_cell,)))["results"]
    (cause,), (step,) = result["locations"], result["relatedLocations"]
    assert cause["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20agent.py"},
        "region": {"startLine": 9, "startColumn": 5, "endLine": 9, "endColumn": 14},
    }
    assert step["physicalLocation"]["region"] == dict.fromkeys(cause["physicalLocation"]["region"], 1)
    assert step["message"]["text"] == "cell 2, line 9: back"


def test_code_is_neither_a_placeholder_nor_a_link():
    code, escaped = "f'{0}' + layers[0](x)", "f'{{0}}' + layers[0\\](x)"
    run = run_of(replace(FINDING, help=code, label=code), not_checked=[NotChecked("a.py", code)])
    (result,), (note,) = run["results"], run["invocations"][0]["toolExecutionNotifications"]
    assert all(each["message"]["text"].endswith(escaped) for each in (result, result["locations"][0], note))


def test_a_fingerprint_outlasts_moving_respacing_and_rewording():
    later = replace(moved(line=40, end_line=40, column=7, text="    q=q.numpy()"), message="8 of 8")
    assert fingerprints(later) == fingerprints(FINDING)


def test_fingerprints_tell_findings_apart_in_any_order():
    others = [moved(line=12), moved(path="b.py"), moved(line=3, text="q"), replace(FINDING, rule="predict")]
    together = fingerprints(FINDING, *others)
    assert len(set(together)) == 5
    assert fingerprints(*reversed(others), FINDING) == together[::-1]
