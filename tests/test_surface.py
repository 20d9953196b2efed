"""What a release's manual shows. Programs depend on it, so these lists only grow."""

import dataclasses
import inspect
import json
import pkgutil
import subprocess
import sys

import click
import pytest

import tapewright
from tapewright.cli import app

COMMANDS = {
    "run": "-m --max-steps --format --output",
    "check": "--select --ignore --stdin-filename --force-exclude --format --output",
    "fix": "--write --max-steps --timeout",
    "explain": "--framework",
    "train": "--steps --preset --set --network --seed --out --resume",
    "eval": "--latest --env --network --episodes --format --seed --stochastic",
    "play": "--latest --env --network --record --episodes --max-steps --seed --stochastic",
    "plot": "--output --metric --against",
    "export": "--latest --env --network --output --format",
    "sweep": "--steps --preset --set --network --seeds --grid --address --out --episodes",
}
# The parameters that may be given by position, in order, and then those that are given by name.
CALLABLES = {
    "tapewright:trace": "/",
    "tapewright.testing:assert_reaches": "loss_fn variables /",
    "tapewright.testing:assert_does_not_reach": "loss_fn variables /",
    "tapewright.rl:train": "algorithm env / seed steps out preset settings network resume progress",
    "tapewright.rl:load": "run / which network",
    "tapewright.rl:evaluate": "run episodes / seed greedy which env network",
    "tapewright.rl:play": "run record / episodes max_steps seed greedy which env network",
    "tapewright.rl:Policy.act": "self observation / greedy",
}
OTHER_NAMES = """tapewright:load_ipython_extension tapewright.testing:GradientError
    tapewright.errors:UsageError tapewright.rl:Evaluation
    tapewright.rl.envs.atari:make tapewright.rl.envs.atari:make_vec"""
FIELDS = {
    "Report": "findings not_checked gradient_calls",
    "Finding": "rule symptom message help variables location related",
    "Related": "message location",
    "Location": "path line column end_line end_column cell",
    "NotChecked": "path reason",
}
RULES = """custom-gradient discarded-result host-escape host-function integer-cast no-gradient-op no-sources
    outside-tape predict stop-gradient stale-gradients unused-variable unwatched variable-copy wrong-sources
    zero-gradient-op"""
CUT = """import tensorflow as tf
w = tf.Variable(1.0)
with tf.GradientTape() as tape:
    loss = tf.square((w * 2).numpy()){}
tape.gradient(loss, w)
"""


def command(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "tapewright", *arguments], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize(("name", "flags"), COMMANDS.items())
def test_commands_and_flags(name, flags):
    parameters = app.get_command(click.Context(app), name).params
    assert set(flags.split()) <= {flag for parameter in parameters for flag in parameter.opts}


@pytest.mark.parametrize(("name", "released"), CALLABLES.items())
def test_functions_take_the_same_calls(name, released):
    ordered, named = (part.split() for part in released.split("/"))
    signature = inspect.signature(pkgutil.resolve_name(name))
    assert list(signature.parameters)[: len(ordered)] == ordered
    signature.bind(*ordered, **dict.fromkeys(named))


def test_other_imports():
    assert all(callable(pkgutil.resolve_name(name)) for name in OTHER_NAMES.split())


@pytest.mark.parametrize(("name", "fields"), FIELDS.items())
def test_fields_of_a_report(name, fields):
    assert set(fields.split()) <= {field.name for field in dataclasses.fields(getattr(tapewright, name))}


def test_rule_names_and_formats(tmp_path):
    (tmp_path / "a.py").write_text(CUT.format(""))
    for format in ("full", "concise", "json", "sarif", "github", "html"):
        result = command(tmp_path, "check", "--format", format, "--select", ",".join(RULES.split()))
        assert (result.returncode, "host-escape" in result.stdout) == (1, True)


def test_json_fields(tmp_path):
    (tmp_path / "a.py").write_text(CUT.format(""))
    (tmp_path / "b.py").write_text("def")
    report = json.loads(command(tmp_path, "check", "--format", "json").stdout)
    (finding,), (skipped,) = report["findings"], report["not_checked"]
    assert report["version"] == 1
    assert (finding["rule"], finding["symptom"], finding["variables"]) == ("host-escape", "none", ["w"])
    assert finding["location"] == {"path": "a.py", "line": 4, "column": 22, "end_line": 4, "end_column": 37}
    for entry, name in ((finding, "Finding"), (finding["related"][0], "Related"), (skipped, "NotChecked")):
        assert set(FIELDS[name].split()) <= set(entry)


@pytest.mark.parametrize(
    ("comment", "setting", "status"),
    [
        ("", "", 1),
        ("  # tapewright: ignore", "", 0),
        ("  # tapewright: ignore[predict, host-escape]", "", 0),
        ("  # tapewright: ignore[predict]", "", 1),
        ("", "select = ['predict']", 0),
        ("", "ignore = ['host-escape']", 0),
        ("", "exclude = ['a.py']", 0),
        ("", "per-file-ignores = {'a.py' = ['host-escape']}", 0),
        ("", "ignore = ['no-such-rule']", 2),
    ],
)
def test_suppressions_settings_and_exit_statuses(tmp_path, comment, setting, status):
    (tmp_path / "a.py").write_text(CUT.format(comment))
    (tmp_path / "pyproject.toml").write_text(f"[tool.tapewright]\n{setting}\n")
    assert command(tmp_path, "check").returncode == status


@pytest.mark.parametrize(("source", "status"), [("pass", 5), ("raise SystemExit(7)", 7), ("def", 2)])
def test_exit_statuses_of_run(tmp_path, source, status):
    (tmp_path / "a.py").write_text(source)
    assert command(tmp_path, "run", "a.py").returncode == status
