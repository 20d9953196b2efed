"""Every gradient call gets a verdict, and the last line says no more than was followed."""

import json
import os
from pathlib import Path

import pytest

from tapewright.findings import Location, Report, Site
from tapewright.report import render

HEAD = "import keras, tensorflow as tf\nw = tf.Variable(1.0)\n"
TAPED = "with tf.GradientTape() as tape:\n    loss = {}\ntape.gradient(loss, w)\n"
SOUND, CUT = HEAD + TAPED.format("w * w"), HEAD + TAPED.format("tf.square((w * 2).numpy())")
HIDDEN = "import solver\n" + HEAD + TAPED.format("solver.cost(w)")
STEP = """import tensorflow as tf
def step(model, {name}, x, y):
    with tf.GradientTape() as tape:
        cost = {name}(y, model(x){cut})
    return tape.gradient(cost, model.trainable_variables)
"""
NET = "keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])"

UNKNOWN = {
    "a loss from another library": (HIDDEN, "`solver.cost(w)` could not be followed", 5),
    "a loss that is passed in": (STEP.format(name="cost_fn", cut=".numpy()"), "`model` is a model", 2),
    "a loss that is known by its name": (STEP.format(name="loss_fn", cut=""), "`model` is a model", 2),
    "a name for a loss of a known model": (HEAD + TAPED.format("loss_fn(1.0, w)"), "by its name alone", 4),
    "sources from the tape": (
        "import tensorflow as tf\ndef descend(loss_fn):\n    with tf.GradientTape() as tape:\n"
        "        loss = tf.convert_to_tensor(loss_fn().numpy())\n"
        "    tape.gradient(loss, tf.nest.flatten(tape.watched_variables()))\n",
        "is not known to be a tensor",
        5,
    ),
    "a term from code that is not in view": (HEAD + TAPED.format("w * w + kept"), "`kept` comes from", 4),
    "a cut on one side": (HEAD + TAPED.format("tf.round(w) if flag else w * w"), "may cut the gradient", 4),
    "a side without the variable": (HEAD + TAPED.format("w * w if flag else tf.ones(())"), "a branch", 4),
    "a call that is never reached": (HEAD + "if False:\n    tape.gradient(w, w)\n", "never reached", 4),
    "a tape that is passed in": ("def step(tape, loss, w):\n    tape.gradient(loss, w)\n", "not followed", 2),
    "a model that is passed in": ("def train(model, x):\n    model.fit(x, epochs=2)\n", "not followed", 2),
    "Paddle": ("import paddle\nloss = paddle.ones(1)\nloss.backward()\n", "PaddlePaddle", 3),
    "JAX": ("import jax\nslope = jax.grad(abs)\n", "JAX", 2),
}


@pytest.mark.parametrize(("source", "reason", "line"), UNKNOWN.values(), ids=UNKNOWN)
def test_what_was_not_followed_is_named_with_its_place(check, source, reason, line):
    report = check(source)
    (site,) = report.sites
    assert (site.verdict, report.findings) == ("unknown", [])
    assert reason in site.reason
    assert site.reason.endswith(f"program.py:{line})")
    assert "No fault found" not in render(report)


def test_calls_of_other_libraries_are_no_gradient_calls(check):
    source = HEAD + "np.gradient(a, 2)\nscaler.fit(x)\noptimize.minimize(f, x)\n# tape.gradient(loss, w)\n"
    assert render(check(source)) == "No gradient call was found in 1 file.\n"


def test_a_call_that_is_reached_in_several_ways_takes_the_worst_verdict(check):
    step = HEAD + "import solver\ndef step(f):\n    " + TAPED.format("f(w)").replace("\n", "\n    ") + "\n"
    verdicts = [
        [site.verdict for site in check(step + "\n".join(f"step({each})" for each in calls)).sites]
        for calls in (["tf.exp"], ["tf.exp", "solver.cost"], ["solver.cost", "tf.round", "tf.exp"])
    ]
    assert verdicts == [["reaches"], ["unknown"], ["fault"]]


def test_a_caller_in_another_file_settles_what_a_function_alone_does_not(project, tapewright):
    def verdicts(*paths):
        return [
            site["verdict"]
            for site in json.loads(tapewright("check", "--format", "json", *paths)[1])["sites"]
        ]

    caller = f"import keras\nfrom steps import step\nstep({NET}, keras.losses.MSE, x, y)\nnp.fit(1)\n"
    project({"steps.py": STEP.format(name="cost_fn", cut="")})
    assert verdicts() == ["unknown"]
    project({"main.py": caller})
    assert verdicts("steps.py") == verdicts() == ["reaches"]


@pytest.mark.parametrize(("loss", "verdict"), [("p**2", "reaches"), ("tf.round(p)", "fault")])
@pytest.mark.parametrize("start", ["", "def main():\n    "])
def test_a_caller_that_takes_no_gradient_itself_is_followed(start, loss, verdict, project, tapewright):
    caller = f"{HEAD}from steps import step\n{start}step({NET}, lambda y, p: {loss}, x, y)\n"
    project({"steps.py": STEP.format(name="cost_fn", cut=""), "main.py": caller})
    for paths in ([], ["steps.py"]):
        report = json.loads(tapewright("check", "--format", "json", *paths)[1])
        assert [site["verdict"] for site in report["sites"]] == [verdict]


def test_each_fit_shares_the_verdict_of_the_step_that_it_runs(check):
    source = (
        f"{HEAD}net = {NET}\nnet.compile('sgd', lambda y, p: tf.round(p))\nnet.fit(x, y)\nnet.fit(x, y)\n"
    )
    assert [(site.location.line, site.verdict) for site in check(source).sites] == [
        (5, "fault"),
        (6, "fault"),
    ]


def test_the_last_line_counts_the_verdicts():
    def last_line(**verdicts):
        sites = [
            Site(Location("a.py", 1, 1, 1, 2), name, "why") for name, n in verdicts.items() for _ in range(n)
        ]
        return render(Report(sites=sites)).splitlines()[-1]

    assert (
        last_line(reaches=11, unknown=1)
        == "12 gradient calls: 11 reach their variables, 1 could not be followed."
    )
    assert last_line(reaches=1) == "No fault found. 1 gradient call: 1 reaches its variables."
    assert last_line(fault=2) == "No fault found. 2 gradient calls: 2 have a silenced fault."


def test_a_few_unknown_calls_are_listed_and_all_on_request(project, tapewright):
    project({f"{name}.py": HIDDEN for name in "abcde"})
    assert tapewright("check")[1].splitlines()[3] == "unknown: 2 more; --show-unknown lists them all"
    listed = tapewright("check", "--show-unknown")[1].splitlines()[:-1]
    assert [line.split(":")[1] for line in listed] == [f" {name}.py" for name in "abcde"]


@pytest.mark.parametrize(("source", "status"), [(SOUND, 0), (HIDDEN, 1), ("def (", 1)])
def test_only_strict_fails_on_what_was_not_followed(project, tapewright, source, status):
    project({"a.py": source})
    assert (tapewright("check")[0], tapewright("check", "--strict")[0]) == (0, status)
    project({"pyproject.toml": "[tool.tapewright]\nstrict = true\n"})
    assert tapewright("check")[0] == status


@pytest.mark.parametrize("format", ["full", "concise"])
@pytest.mark.parametrize("source", [SOUND, CUT, HIDDEN, ""])
def test_a_report_with_any_last_line_can_be_written_again(project, tapewright, source, format):
    project({"a.py": source})
    assert [tapewright("check", "--format", format, "--output", "r")[2] for _ in range(2)] == ["", ""]


def test_linked_folders_and_packages_named_dist_are_read(project, tapewright):
    project({"real/t.py": CUT, "pkg/dist/t.py": CUT, "pkg/dist/__init__.py": "", "out/dist/t.py": CUT})
    Path("linked").mkdir()
    os.symlink("../real", "linked/src")  # noqa: PTH211
    os.symlink("..", "linked/up")  # noqa: PTH211
    assert [tapewright("check", path)[1].count("error[") for path in ("linked", "pkg", "out", ".")] == [
        1,
        1,
        0,
        2,
    ]
    assert tapewright("check", "out")[1] == "No file was read, so nothing was checked.\n"


def test_a_notebook_on_standard_input_is_read_as_one(check):
    notebook = {"nbformat": 4, "cells": [{"cell_type": "code", "source": CUT}]}
    assert [finding.location.cell for finding in check(json.dumps(notebook), "-").findings] == [1]


def test_an_excluded_folder_is_read_when_named_unless_exclusion_is_forced(project, tapewright, monkeypatch):
    project({"legacy/t.py": CUT, "pyproject.toml": '[tool.tapewright]\nexclude = ["legacy/"]\n'})
    assert tapewright("check", "legacy")[0] == 1
    with Path("legacy/t.py").open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        forced = tapewright("check", "--force-exclude", "--stdin-filename", "legacy/t.py", "-")
    assert forced[:2] == (0, "No file was read, so nothing was checked.\n")
