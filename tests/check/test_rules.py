"""Each rule's one definition must be true under TensorFlow, found by `check`, and current in the docs."""

import runpy
from pathlib import Path

import pytest

from tapewright import trace
from tapewright.rules import ALL_RULES, RULES, pages

every_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


def rules_in(report):
    return [finding.rule for finding in report.findings + report.warnings]


def rules_under_tensorflow(source, path):
    path.write_text(source)
    with trace() as report:
        runpy.run_path(str(path))
    return rules_in(report)


@every_rule
def test_the_examples_under_tensorflow(rule, tmp_path, capsys):
    assert rules_under_tensorflow(rule.good, tmp_path / "good.py") == []
    if rule.find is None or rule.name in ("discarded-result", "no-sources"):  # these print their gradients
        assert "Tensor" in (gradients := capsys.readouterr().out)
        assert "None" not in gradients
    assert rules_under_tensorflow(rule.bad, tmp_path / "bad.py") == [rule.name]


@every_rule
def test_the_examples_under_check(rule, check):
    assert rules_in(check(rule.good)) == []
    assert rules_in(check(rule.bad)) == ([] if rule.needs_running else [rule.name])


@pytest.mark.parametrize("name", sorted(ALL_RULES.keys() - RULES.keys()))
def test_the_examples_of_comments(name, check):
    good, bad = check(ALL_RULES[name].good), check(ALL_RULES[name].bad)
    assert (good.findings, good.warnings) == ([], [])
    assert [warning.rule for warning in bad.warnings] == [name]


def test_the_manual_is_current():
    folder = Path(__file__).parents[2] / "docs" / "rules"
    written = {page.name: page.read_text(encoding="utf-8") for page in folder.iterdir()}
    assert written == pages.manual(), "run: python -m tapewright.rules.pages docs/rules"


def test_explain_prints_a_rule_or_lists_them(tapewright):
    status, out, _ = tapewright("explain", "predict")
    assert status == 0
    assert "-     logits = policy.predict(states, verbose=0)\n+     logits = policy(states)" in out
    assert [line.split()[0] for line in tapewright("explain")[1].splitlines()] == list(ALL_RULES)


def test_explain_suggests_the_nearest_rule(tapewright):
    assert tapewright("explain", "host_escape") == (
        2,
        "",
        "error: unknown rule `host_escape`; did you mean `host-escape`?\n",
    )
