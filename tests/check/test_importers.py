"""A file that is named is also followed from the files that import it."""

import json
from pathlib import Path

import pytest

from tapewright.check.importers import Importers
from tapewright.settings.silencing import Silencer

CUT = "def cost(x):\n    return x.numpy() ** 2\n"
SOUND = "def cost(x):\n    return x * x\n"


def training(imports, loss="cost(w)"):
    head = f"import tensorflow as tf\n{imports}\nw = tf.Variable(1.0)\n"
    return f"{head}with tf.GradientTape() as tape:\n    loss = tf.exp({loss})\ntape.gradient(loss, w)\n"


@pytest.fixture
def blamed(tapewright):
    def paths(*arguments):
        status, out, _ = tapewright("check", "--force-exclude", "--format", "json", *map(str, arguments))
        found = [finding["location"]["path"] for finding in json.loads(out)["findings"]]
        assert status == bool(found)
        return found

    return paths


@pytest.mark.parametrize(
    ("path", "imports"),
    [
        ("train.py", "from pkg.losses import cost"),
        ("train.py", "import os, pkg.losses as parts; cost = parts.cost"),
        ("train.py", "from pkg import (  # (all)\n    other,\n    losses,\n)\ncost = losses.cost"),
        ("train.py", "from pkg \\\n import other, \\\n losses\ncost = losses.cost"),
        ("train.py", "from pkg import *"),
        ("train.py", "import pkg\ncost = pkg.cost"),
        ("a/b/c/d/train.py", "from pkg.outer import total as cost"),
        ("pkg/train.py", "from .losses import cost"),
        ("pkg/train.py", "from . import cost"),
        ("pkg/sub/train.py", "from ..outer import TABLE\ncost = TABLE['a']"),
        ("book.ipynb", "%pip install a\nfrom pkg.outer import total as cost"),
    ],
)
def test_a_helper_is_followed_from_its_importers(project, blamed, path, imports):
    source = training(imports)
    book = json.dumps({"cells": [{"cell_type": "code", "source": source.splitlines(keepends=True)}]})
    project(
        {
            "pyproject.toml": "",
            "pkg/__init__.py": "from .losses import *\n",
            "pkg/losses.py": CUT,
            "pkg/inner.py": "from pkg import cost as price\nclass Part:\n def of(self, x): return price(x)\n",
            "pkg/outer.py": "from .inner import Part\ntotal = Part().of\nTABLE = {}\nTABLE['a'] = total\n",
            path: book if path.endswith("ipynb") else source,
        }
    )
    assert blamed("pkg/losses.py") == ["pkg/losses.py"]


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("cost(w).numpy()", ["train.py"]),
        ("cost(w.numpy())", ["train.py"]),
        ("w.numpy()", []),
        ("w) * 0 + cost(w) + tf.exp(w.numpy()", []),
    ],
)
def test_an_importers_fault_counts_only_if_its_way_passes_through_the_helper(project, blamed, loss, expected):
    project({"losses.py": SOUND, "train.py": training("from losses import cost\nprint(cost(2))", loss)})
    assert (blamed("train.py"), blamed("losses.py")) == (["train.py"], expected)


def test_nothing_else_of_an_importer_fails_a_strict_check(project, tapewright):
    other = "tape.gradient(solver.cost(w), w)  # tapewright: ignore[zzz]\n"
    project({"losses.py": SOUND, "a.py": training("from losses import cost") + other})
    project({"b.py": "import losses\ndef ("})
    assert tapewright("check", "--strict", "losses.py")[:2] == (
        0,
        "No fault found. 1 gradient call: 1 reaches its variables.\n",
    )


def test_an_importer_that_is_excluded_or_ignored_is_not_followed(project, blamed):
    project(dict.fromkeys(["old.py", "local.py"], training("from losses import cost")))
    project(
        {"losses.py": CUT, ".gitignore": "local.py", "pyproject.toml": "tool.tapewright.exclude = ['old*']"}
    )
    assert blamed("losses.py") == []


def test_only_the_files_that_may_use_it_are_followed(project):
    project(
        {
            "setup.py": "",
            "pkg/__init__.py": "from .losses import cost\nfrom .plots import draw\n",
            "pkg/losses.py": CUT,
            "uses.py": "from pkg import cost",
            "draws.py": "from pkg import draw",
            "other/losses.py": CUT,
            "other/train.py": "from losses import cost",
        }
    )
    helper = [Path("pkg/losses.py")]
    assert Importers(helper, Silencer()).of(helper) == [
        Path.cwd() / "pkg/__init__.py",
        Path.cwd() / "uses.py",
    ]


def test_without_a_project_only_the_neighbourhood_is_searched(project, blamed):
    project({"losses.py": CUT, "a/b/c/train.py": training("from losses import cost")})
    assert blamed("losses.py") == []
    project({"scripts/train.py": training("from losses import cost")})
    assert blamed("losses.py") == ["losses.py"]


def test_a_home_folder_and_installed_packages_are_not_searched(project, blamed, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    for folder in (".", "site-packages", "work"):
        project({f"{folder}/losses.py": CUT, f"{folder}/train.py": training("from losses import cost")})
    project({".git/HEAD": ""})
    assert blamed("losses.py", "site-packages/losses.py", "work/losses.py") == ["work/losses.py"]


def test_wrong_settings_elsewhere_do_not_stop_the_check_of_a_file(project, tapewright):
    project({"losses.py": SOUND, "sub/pyproject.toml": "tool.tapewright.zzz = 1"})
    status, out, _ = tapewright("check", "losses.py")
    assert (status, "not searched for imports" in out) == (0, True)
