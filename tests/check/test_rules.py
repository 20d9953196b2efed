"""Each rule's one definition must be true in each framework, found by `check`, and current in the docs."""

import re
import runpy
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest

from tapewright import trace
from tapewright.rules import ALL_RULES, RULES, pages
from tapewright.rules.guide import TENSORFLOW


def every_guide(rules):
    guides = {f"{r.name}-{name}": (r, guide) for r in rules for name, guide in r.guides.items()}
    return pytest.mark.parametrize(("rule", "guide"), guides.values(), ids=guides)


def rules_in(report):
    return [finding.rule for finding in report.findings + report.warnings]


def rules_when_run(source, path):
    path.write_text(source)
    # PyTorch refuses a loss that nothing leads back from, and an optimizer with nothing to train.
    with trace() as report, suppress(RuntimeError, ValueError) if path.stem == "bad" else nullcontext():
        runpy.run_path(str(path))
    return rules_in(report)


@every_guide(RULES.values())
def test_the_examples_when_run(rule, guide, tmp_path, capsys):
    assert rules_when_run(guide.good, tmp_path / "good.py") == []
    is_a_cut = rule.find is None or rule.name in ("discarded-result", "no-sources")
    if is_a_cut and guide is rule.guides.get(TENSORFLOW):  # these print their gradients
        assert "Tensor" in (gradients := capsys.readouterr().out)
        assert "None" not in gradients
    assert rules_when_run(guide.bad, tmp_path / "bad.py") == [rule.name]


@every_guide(RULES.values())
def test_the_examples_under_check(rule, guide, check):
    assert rules_in(check(guide.good)) == []
    assert rules_in(check(guide.bad)) == ([] if guide.needs_running else [rule.name])


@every_guide(rule for name, rule in ALL_RULES.items() if name not in RULES)
def test_the_examples_of_comments(rule, guide, check):
    good, bad = check(guide.good), check(guide.bad)
    assert (good.findings, good.warnings) == ([], [])
    assert [warning.rule for warning in bad.warnings] == [rule.name]


def test_the_manual_is_current():
    folder = Path(__file__).parents[2] / "docs" / "rules"
    written = {page.name: page.read_text(encoding="utf-8") for page in folder.iterdir()}
    assert written == pages.manual(), "run: python -m tapewright.rules.pages docs/rules"


def test_explain_prints_a_rule_or_lists_them(tapewright, project):
    status, out, _ = tapewright("explain", "predict")
    assert status == 0
    assert "-     logits = policy.predict(states, verbose=0)\n+     logits = policy(states)" in out
    assert [line.split()[0] for line in tapewright("explain")[1].splitlines()] == list(ALL_RULES)


TORCH, TF = {"a.py": "import os\nfrom torch import nn"}, {"b/c.py": "def f():\n    import tensorflow as tf"}


@pytest.mark.parametrize(
    ("files", "options", "shown"),
    [
        (TORCH, [], ["torch"]),
        (TF, [], ["tensorflow"]),
        ({"a.ipynb": '{"source": [\n    "import torch\\n"]}'}, [], ["torch"]),
        (TORCH | {".venv/lib/a.py": "import tensorflow", "b.py": "# import tensorflow"}, [], ["torch"]),
        (TORCH | TF, [], ["torch", "tensorflow"]),
        ({}, [], ["torch", "tensorflow"]),  # both are installed
        (TF, ["--framework", "PyTorch"], ["torch"]),
        (TORCH, ["--framework", "keras"], ["tensorflow"]),
        (TORCH, ["--framework", "all"], ["torch", "tensorflow"]),
    ],
)
def test_explain_speaks_the_framework_of_the_folder(tapewright, project, files, options, shown):
    project(files)
    page = tapewright("explain", "host-escape", *options)[1]
    assert re.findall(r"import (torch|tensorflow)", page) == shown


def test_explain_falls_back_on_what_is_installed(tapewright, project, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    listed = [line.split()[0] for line in tapewright("explain")[1].splitlines()]
    assert "stop-gradient" in listed
    assert "stale-trace" not in listed


@pytest.mark.parametrize(
    ("framework", "said"),
    [("torch", "`stale-trace` does not apply to PyTorch"), ("jax", "unknown framework `jax`; choose from")],
)
def test_explain_refuses_a_framework_that_it_has_no_page_for(tapewright, framework, said):
    status, _, error = tapewright("explain", "stale-trace", "--framework", framework)
    assert (status, said in error) == (2, True)


def test_explain_suggests_the_nearest_rule(tapewright):
    assert tapewright("explain", "host_escape") == (
        2,
        "",
        "error: unknown rule `host_escape`; did you mean `host-escape`?\n",
    )
