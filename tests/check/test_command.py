"""`tapewright check` on projects: which files, which settings, which output."""

import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tapewright.rules import RULES

PREDICT, ROUND = (RULES[name].guides["TensorFlow"].bad for name in ("predict", "no-gradient-op"))


@pytest.fixture
def reported(tapewright):
    def findings(*arguments):
        status, out, _ = tapewright("check", "--format", "json", *arguments)
        found = [(f["location"]["path"], f["rule"]) for f in json.loads(out)["findings"]]
        assert status == bool(found)
        return found

    return findings


def test_a_finding_tells_its_story_in_the_users_names(project, tapewright):
    project(
        {
            "agent.py": "import tensorflow as tf\n"
            "def values(net, states):\n"
            "    return net(states).numpy()\n"
            "def learn(net, states):\n"
            "    with tf.GradientTape() as tape:\n"
            "        loss = tf.reduce_mean(values(net, states))\n"
            "    return tape.gradient(loss, net.trainable_weights)\n"
        }
    )
    (finding,) = json.loads(tapewright("check", "--format", "json")[1])["findings"]
    assert finding["message"] == "the loss is cut off from `net.trainable_weights`"
    assert finding["help"].startswith("keep `net(states)` as a tensor")
    assert (finding["symptom"], finding["variables"]) == ("none", ["net"])
    assert [(step["location"]["line"], step["message"]) for step in finding["related"]] == [
        (6, "and comes back as a constant"),
        (7, "so every gradient is None"),
    ]


@pytest.mark.parametrize(
    ("path", "imports"),
    [
        ("train.py", "from pkg.losses import cost"),
        ("train.py", "import pkg.losses\ncost = pkg.losses.cost"),
        ("train.py", "from pkg import *"),
        ("scripts/train.py", "from pkg import cost"),
        ("pkg/train.py", "from .losses import cost"),
        ("pkg/train.py", "from . import losses as parts\ncost = parts.cost"),
    ],
)
def test_the_projects_own_imports_are_followed(project, reported, path, imports):
    step = "with tf.GradientTape() as t:\n    loss = cost(net(x))\nt.gradient(loss, net.trainable_weights)\n"
    project(
        {
            "pkg/__init__.py": "from . import losses\nfrom .losses import cost\n",
            "pkg/losses.py": "import numpy, pkg\ndef cost(scores):\n    return numpy.mean(scores)\n",
            path: f"{imports}\n{step}",
            "again.py": f"from pkg import cost\n{step}",
        }
    )
    assert reported(path) == reported() == [("pkg/losses.py", "host-escape")]


def test_a_predict_of_the_projects_own_is_not_taken_for_that_of_keras(project, reported):
    step = "def step(agent, x):\n    with tf.GradientTape() as t:\n        loss = agent.predict(x)\n"
    project({"train.py": step + "    t.gradient(loss, agent.trainable_variables)\n"})
    assert reported() == [("train.py", "predict")]
    project({"agent.py": "class Agent:\n    def predict(self, x): ...\n"})
    assert reported() == []


def test_nothing_is_run_and_tensorflow_is_not_imported(project):
    project({"train.py": f"import helper\nhelper.go()\n{PREDICT}", "helper.py": "open('ran', 'w')\n"})
    command = [sys.executable, "-X", "importtime", "-m", "tapewright", "check"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, Path("ran").exists()) == (1, False)
    assert "tapewright.check" in imported
    assert imported.isdisjoint({"tensorflow", "keras", "numpy"})


def test_folders_honour_gitignore_and_exclude_but_named_files_are_checked(project, reported):
    skipped = ["runs/a.py", "src/b_gen.py", "src/local.py", "src/old/c.py", ".venv/d.py", "env/e.py", "f.txt"]
    project(dict.fromkeys([*skipped, "src/kept_gen.py", "top.py"], PREDICT))
    project(
        {
            ".git/HEAD": "",  # Git refuses this repository, so the files are read
            ".gitignore": "runs/\n*_gen.py\n!\n",
            "src/.gitignore": "/local.py\n!kept_gen.py\n",
            "env/pyvenv.cfg": "",
            "pyproject.toml": "[tool.tapewright]\nexclude = ['old']\n",
        }
    )
    assert [path for path, _ in reported()] == ["top.py", "src/kept_gen.py"]
    assert [path for path, _ in reported("src")] == ["src/kept_gen.py"]
    assert [path for path, _ in reported("runs", *skipped[1:])] == skipped
    assert reported("--force-exclude", "src/old/c.py") == []


def test_a_file_that_does_not_parse_does_not_stop_the_rest(project, tapewright):
    project({"a.py": "def (", "b.py": PREDICT})
    report = json.loads(tapewright("check", "--format", "json")[1])
    assert [skipped["path"] for skipped in report["not_checked"]] == ["a.py"]
    assert len(report["findings"]) == 1


@pytest.mark.parametrize(
    ("settings", "options", "rules"),
    [
        ("", [], ["predict", "no-gradient-op"]),
        ("", ["--select", "predict,unwatched"], ["predict"]),
        ("", ["--ignore", "predict", "--ignore", "no-gradient-op"], []),
        ("ignore = ['predict']", [], ["no-gradient-op"]),
        ("ignore = ['predict']", ["--select", "predict"], ["predict"]),
        ("select = ['predict']", [], ["predict"]),
        ("per-file-ignores = {'lib/**' = ['no-gradient-op', 'predict']}", [], ["predict"]),
    ],
)
def test_rules_are_chosen_by_options_and_settings(project, reported, settings, options, rules):
    project({"a.py": PREDICT, "lib/b.py": ROUND, "pyproject.toml": f"[tool.tapewright]\n{settings}\n"})
    assert [rule for _, rule in reported(*options)] == rules


def test_the_nearest_settings_win(project, reported):
    project(dict.fromkeys(["a.py", "own/b.py", "plain/c.py"], PREDICT))
    project(
        {"pyproject.toml": "tool.tapewright.ignore = ['predict']", "own/pyproject.toml": "[tool.tapewright]"}
    )
    project({"plain/pyproject.toml": "[tool.ruff]"})
    assert reported() == [("own/b.py", "predict")]


@pytest.mark.parametrize(
    ("ending", "silenced"),
    [
        (")  # tapewright: ignore[predict]", True),
        (")  # noqa  #tapewright:ignore[unwatched, predict] the teacher is fixed", True),
        (")  # tapewright: ignore", True),
        (",\n  batch_size=8,  # tapewright: ignore[predict]\n)", True),
        (")  # tapewright: ignore[host-escape]", False),
        (")  # tapewright: ignored", False),
        (", steps='# tapewright: ignore[predict]')", False),
        (")\n    # tapewright: ignore[predict]", False),
    ],
)
def test_a_comment_on_the_finding_silences_it(check, ending, silenced):
    assert len(check(PREDICT.replace("verbose=0)", f"verbose=0{ending}")).findings) == (not silenced)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ("ignore = ['predcit']", [], "pyproject.toml: unknown rule `predcit`; did you mean `predict`?"),
        ("per_file_ignores = {}", [], "did you mean `per-file-ignores`?"),
        ("select = 'predict'", [], "`select` must be a list of strings, not 'predict'"),
        ("select = [", [], "pyproject.toml: "),
        ("", ["--select", "zzz"], "unknown rule `zzz`; choose from batch-mixing, "),
        ("", ["missing.py"], "no such file or folder: missing.py"),
        ("", ["-", "."], "either standard input or paths"),
    ],
)
def test_wrong_usage_names_its_cause(project, tapewright, settings, options, message):
    project({"pyproject.toml": f"[tool.tapewright]\n{settings}\n"})
    status, _, error = tapewright("check", *options)
    assert status == 2
    assert message in error


@pytest.mark.parametrize(("options", "path"), [(["-"], "-"), (["--stdin-filename", "lib/a.py"], "lib/a.py")])
def test_standard_input(project, reported, monkeypatch, options, path):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PREDICT.encode())))
    assert reported(*options) == [(path, "predict")]


def test_the_pre_commit_hook_names_a_command_that_works(project, tapewright):
    hook = (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()
    program, *arguments = shlex.split(hook.partition("entry:")[2].splitlines()[0])
    project({"a.py": PREDICT})
    assert (program, tapewright(*arguments, "a.py")[0]) == ("tapewright", 1)


def test_a_large_tree_gives_each_finding_once_and_in_order(project):
    cut = "import tensorflow as tf\nfrom shared import loss\nw = tf.Variable(1.0)\n"
    cut += "with tf.GradientTape() as tape:\n    y = {}\ntape.gradient(y, w)\n"
    files = {f"m{number:03}.py": cut.format("loss(w)") for number in range(250)}
    files |= {name: cut.format("tf.round(w)") for name in ("m101.py", "m102.py")}
    project(files | {"m200.py": "def (", "shared.py": "def loss(w):\n    return tf.floor(w)\n"})
    command = [sys.executable, "-m", "tapewright", "check", "--format", "json"]
    report = json.loads(subprocess.run(command, capture_output=True).stdout)
    assert [each["location"]["path"] for each in report["findings"]] == ["shared.py", "m101.py", "m102.py"]
    assert [each["path"] for each in report["not_checked"]] == ["m200.py"]
