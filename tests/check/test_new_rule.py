"""A rule is one file: with it alone, both commands and every format report it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tapewright

RULE = """
from tapewright.analysis import Fault
from tapewright.graph import Op
from tapewright.rules.rule import Rule
from tapewright.rules.wording import Words


def find(flow):
    for node in flow.gets_gradient:
        if node.op is Op.LOG and node in flow.live:
            yield Fault("bare-log", "silent", node.place, flow.call.sources)


def describe(fault, wording):
    return Words("it may be zero", "add an epsilon.", headline="a logarithm is taken")


RULE = Rule(
    name="bare-log", summary="A logarithm.", guides={}, describe=describe, find=find, level="warning"
)
"""
PROGRAM = """import tensorflow as tf
w = tf.Variable(1.0)
with tf.GradientTape() as tape:
    loss = tf.math.log(w)
tape.gradient(loss, w)
"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """The command line of a copy of the package that has the rule."""
    folder = tmp_path_factory.mktemp("extended")
    shutil.copytree(Path(tapewright.__file__).parent, folder / "tapewright")
    (folder / "tapewright/rules/catalog/bare_log.py").write_text(RULE)
    (folder / "train.py").write_text(PROGRAM)

    def command(*arguments):
        line = [sys.executable, "-m", "tapewright", *arguments, "--output", "report", "train.py"]
        status = subprocess.run(line, cwd=folder, capture_output=True, check=False).returncode
        return status, (folder / "report").read_text()

    return command


@pytest.mark.parametrize("name", ["run", "check"])
def test_both_commands_report_it_as_a_warning(extended, name):
    status, text = extended(name, "--format", "json")
    report = json.loads(text)
    assert (status, report["findings"]) == (0, [])
    assert [(each["rule"], each["location"]["line"]) for each in report["warnings"]] == [("bare-log", 4)]
    assert [site["verdict"] for site in report["sites"]] == ["fault"]


@pytest.mark.parametrize(
    ("format", "mark"),
    [
        ("full", "warning[bare-log]: a logarithm is taken"),
        ("concise", "train.py:4:12: warning[bare-log]"),
        ("github", "::warning title=tapewright (bare-log),file=train.py,line=4"),
        ("sarif", '"ruleId": "bare-log",\n          "level": "warning"'),
        ("html", "warning: bare-log"),
    ],
)
def test_each_format_carries_a_warning_and_strict_fails_on_it(extended, format, mark):
    status, text = extended("check", "--strict", "--format", format)
    assert status == 1
    assert mark in text
