"""Files and notebooks as people save them."""

import json
import textwrap
from pathlib import Path

import pytest

from tapewright.check import check_paths
from tapewright.settings.silencing import Silencer
from tapewright.source.magics import plain_python
from tapewright.source.reading import MAX_SOURCE_BYTES, read_python

STEP = """\
def step(net, données):
\twith tf.GradientTape() as tape:
\t\tpénalité = tf.reduce_mean(net(données).numpy())
\treturn tape.gradient(pénalité, net.trainable_weights)
"""


def spans(report):
    return [
        (f.location.cell, f.location.line, f.location.column, f.location.end_column) for f in report.findings
    ]


def notebook(*cells, language="python"):
    listed = [{"cell_type": kind, "source": source.splitlines(keepends=True)} for kind, source in cells]
    return json.dumps({"cells": listed, "metadata": {"kernelspec": {"language": language}}, "nbformat": 4})


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("first_line", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-8-sig"),
        ("", "utf-16"),
        ("# -*- coding: latin-1 -*-", "latin-1"),
        ("\f", "utf-8"),
    ],
)
def test_any_encoding_and_line_end_gives_the_same_span_and_bytes(
    check, tmp_path, first_line, encoding, line_end
):
    raw = f"{first_line}\n{STEP}".replace("\n", line_end).encode(encoding)
    assert spans(check(raw)) == [(None, 4, 29, 49)]
    (tmp_path / "step.py").write_bytes(raw)
    document = read_python(tmp_path / "step.py")
    assert document.text.encode(document.encoding) == raw


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"x = 1\nprint 'old'\n", "syntax error on line 2: Missing parentheses"),
        (b"  x = (\n", "syntax error on line 1"),
        (b"x = 1\n\n\ny = '\xe9'\n", "line 4 is not valid utf-8"),
        (b"# coding: klingon\n", "unknown encoding"),
        (b"x = 1\0", "null bytes"),
        (b"#" * (MAX_SOURCE_BYTES + 1), "larger than the limit of 4 MB"),
        (b"x = " + b"[" * 500 + b"]" * 500, "nested"),
        (b"x.fit(" + b"a + " * 100_000 + b"a)", "nested"),
        (b"x.fit(" + b"a + " * 2_500 + b"a)", "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_checked_says_why(check, content, reason):
    (skipped,) = check(content).not_checked
    assert reason in skipped.reason


def test_a_program_with_too_many_paths_keeps_its_findings_and_says_so(check, monkeypatch):
    monkeypatch.setattr("tapewright.check.entries.MAX_STEPS", 5000)
    loops = "".join(f"{' ' * depth}for _ in data:\n" for depth in range(19)) + " " * 19 + "x = x + 1\n"
    report = check(f"{STEP}step(model, inputs)\n{loops}")
    assert len(report.findings) == 1
    assert "only in part" in report.not_checked[0].reason


def test_a_notebook_is_one_program_and_its_cells_count_from_one(check):
    content = notebook(
        ("markdown", "# Training"),
        ("code", "%pip install keras\n!nvidia-smi\nimport tensorflow as flow"),
        ("code", "%%bash\nfor x in *; do :; done"),
        ("code", "def values(x):\n    return net(x).numpy()"),
        ("code", "%%time\nwith flow.GradientTape() as t:\n    %time loss = flow.square(values(x))"),
        ("code", "t.gradient(loss, net.trainable_weights)"),
    )
    report = check(content, "training.ipynb")
    assert (spans(report), report.not_checked) == ([(4, 2, 12, 26)], [])
    assert report.findings[0].related[-1].location.cell == 6


@pytest.mark.parametrize(
    "cell", ["import asyncio\nawait asyncio.sleep(0)", "  import os", "%time for i in range(3): pass"]
)
def test_a_cell_that_only_ipython_runs_is_read(check, cell):
    report = check(notebook(("code", cell), ("code", textwrap.indent(STEP, "  "))), "TRAINING.IPYNB")
    assert (spans(report), report.not_checked) == ([(2, 3, 31, 51)], [])


def test_a_folder_is_searched_for_suffixes_in_any_case(project, tapewright):
    project({"A.IPYNB": notebook(("code", STEP)), "B.PY": STEP})
    assert "Found 2 faults" in tapewright("check")[1]


SOUND = "def loss(w):\n    return w * w\n"
CUT = "def loss(w):\n    return w.numpy() ** 2\n"
TRAINING = """\
import tensorflow as tf
from {} import loss
w = tf.Variable(1.0)
with tf.GradientTape() as tape:
    value = tf.square(loss(w))
tape.gradient(value, w)
"""


@pytest.mark.parametrize(
    ("on_disk", "cells", "module", "expected"),
    [
        (SOUND, [f"%%writefile losses.py\n{CUT}"], "losses", [(1, 3, 12, 21)]),
        (SOUND, [f"\n%%file './losses.py'\n{CUT}"], "losses", [(1, 4, 12, 21)]),
        (SOUND, [f"%%writefile -a losses.py\n{CUT}"], "losses", [(1, 3, 12, 21)]),
        (SOUND, [f"%%writefile new/parts.py\n{CUT}"], "new.parts", [(1, 3, 12, 21)]),
        (SOUND, [f"%%writefile losses.txt\n{CUT}"], "losses", []),
        (CUT, [f"%%writefile losses.py\n{SOUND}"], "losses", []),
        (CUT, ["%%writefile -a losses.py\nx = 1"], "losses", [(None, 2, 12, 21)]),
        (CUT, [f"%%writefile losses.py\n{CUT}", f"%%writefile losses.py\n{SOUND}"], "losses", []),
        (SOUND, [f"%%writefile script.py\n{STEP}"], "losses", [(1, 4, 29, 49)]),
        (
            SOUND,
            ["%%writefile losses.py\ndef loss(w):", "%%writefile losses.py --append\n    return w.numpy()"],
            "losses",
            [(2, 2, 12, 21)],
        ),
    ],
)
def test_a_writefile_cell_is_the_module_that_it_writes(project, on_disk, cells, module, expected):
    book = notebook(*(("code", cell) for cell in [*cells, TRAINING.format(module)]))
    project({"sub/losses.py": on_disk, "sub/book.ipynb": book})
    report = check_paths([Path("sub/book.ipynb")], Silencer())
    assert (spans(report), report.not_checked) == (expected, [])
    assert all((f.location.path == "sub/book.ipynb") == bool(f.location.cell) for f in report.findings)
    assert Path("sub/losses.py").read_text() == on_disk


def test_a_written_module_that_does_not_parse_is_listed_and_the_stale_file_is_not_read(project):
    book = notebook(("code", "%%writefile losses.py\ndef loss(:"), ("code", TRAINING.format("losses")))
    project({"losses.py": CUT, "book.ipynb": book})
    report = check_paths([Path("book.ipynb")], Silencer())
    assert not report.findings
    assert report.not_checked[0].reason.startswith("cell 1, as losses.py: syntax error")


def test_a_cell_that_does_not_parse_is_listed_and_the_others_go_on(check):
    report = check(notebook(("code", "def broken(:"), ("code", STEP)), "training.ipynb")
    assert spans(report) == [(2, 3, 29, 49)]
    assert report.not_checked[0].reason.startswith("cell 1: syntax error on line 1")


@pytest.mark.parametrize(
    ("content", "reason"),
    [("{", "invalid JSON"), ('{"worksheets": []}', "format 4"), (notebook(language="R"), "a notebook in R")],
)
def test_what_is_no_python_notebook_says_so(check, content, reason):
    assert reason in check(content, "a.ipynb").not_checked[0].reason


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("if x:\n    !ls \\\n  -l\ny", "if x:\n    pass\n\ny"),
        ("files = !ls", "files = ..."),
        ("model.fit??", "pass"),
        ("layers[0]?", "pass"),
        ("found['a'], rest = %sx ls", "found['a'], rest = ..."),
        ("\n  # why\n  if x:\n    y", "\n# why\nif x:\n  y"),
        ("%time for i in x: f(i)", "for i in x: f(i)"),
        ("y = %time f(x)\n%time !ls", "y = f(x)\npass"),
        ("%%capture\n%%time\n  x", "\n\nx"),
        ("%%capture\n%%bash\necho (", "\n\n"),
        (">>> if x:\n...     y", "if x:\n    y"),
        ("run train.py --fast", "pass"),
        ("env = make()", None),
        ("print('a=%d' % a)  # why?", None),
        ("pip install keras", "pass"),
        ("y = (x\n% 2\n!= 0)", None),
        ("y = x \\\n% 2", None),
        ("text = '''\n!not a command\n'''", None),
        ("ls = 1\nls += cd\ncd (ls)", None),
        ("# it's a comment (\n%ls", "# it's a comment (\npass"),
    ],
)
def test_only_ipythons_own_lines_are_blanked(cell, python):
    assert plain_python(cell) == (python or cell)
