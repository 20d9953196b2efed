"""The examples draw the findings that the walkthroughs show, and none once repaired."""

import runpy
from pathlib import Path

import pytest

import tapewright
from tapewright.report import render

ROOT = Path(__file__).parents[2]
FAULTS = {
    "atari_policy": {"predict": "policy.predict(seen"},
    "car_ddpg": {"host-escape": "network(states).numpy()"},
    "cartpole_dqn": {"host-escape": "self.network(states).numpy()"},
    "reinforce": {"host-escape": "probabilities.numpy()"},
    "snake_dqn": {
        "wrong-sources": "tape.gradient(",
        "integer-cast": "tf.cast(",
        "variable-copy": "tf.Variable(",
    },
}


def test_every_example_is_listed():
    assert {path.parent.name for path in ROOT.glob("examples/*/broken.py")} == {*FAULTS, "pytorch_lasso"}


@pytest.mark.parametrize("name", FAULTS)
def test_the_broken_program_draws_its_findings(name):
    path = ROOT / "examples" / name / "broken.py"
    with tapewright.trace() as report, pytest.raises(ValueError, match="No gradients provided"):
        runpy.run_path(str(path))
    assert sorted(finding.rule for finding in report.findings) == sorted(FAULTS[name])
    walkthroughs = (ROOT / "docs" / "walkthroughs.md").read_text(encoding="utf-8")
    for finding in report.findings:
        line = finding.location.line
        assert FAULTS[name][finding.rule] in path.read_text().splitlines()[line - 1]
        assert f"examples/{name}/broken.py:{line}:" in walkthroughs


@pytest.mark.parametrize("name", FAULTS)
def test_the_repaired_program_is_clean(name):
    with tapewright.trace() as report:
        runpy.run_path(str(ROOT / "examples" / name / "repaired.py"))
    assert report.findings + report.warnings == []
    assert report.gradient_calls > 1


def test_the_readme_shows_what_its_pytorch_example_gives(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    reports, kept = {}, {}
    for name in ("broken", "repaired"):
        with tapewright.trace() as reports[name]:
            runpy.run_path(str(ROOT / f"examples/pytorch_lasso/{name}.py"))
        kept[name] = int(capsys.readouterr().out.split()[0])
    finding, _ = render(reports["broken"]).split("\n\n")
    shown = f"$ tapewright run examples/pytorch_lasso/broken.py\n{finding}\n```"
    assert shown in (ROOT / "README.md").read_text(encoding="utf-8")
    assert reports["repaired"].findings + reports["repaired"].warnings == []
    assert kept["broken"] > 15 > 6 > kept["repaired"]
