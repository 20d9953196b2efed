"""Mistyped and stale ignore comments are warnings. One that `run` may need is left alone."""

import json
import re

import pytest
from corpus.programs import RUNNABLE

HEAD = "import keras, tensorflow as tf\nw = tf.Variable(1.0)\n"
TAPED = "with tf.GradientTape() as tape:\n    loss = {}\ntape.gradient(loss, w)\n"
STALE = "  # tapewright: ignore[host-escape]"
HELPER = f"import tensorflow as tf\ndef cost(x):\n    return tf.square(x){STALE}\n"
USER = "from helper import cost\n" + HEAD + TAPED.format("cost(w)")


def program(loss, after=""):
    return HEAD + TAPED.format(loss) + after


def warned(report):
    return [(warning.rule, warning.location.line) for warning in report.warnings]


@pytest.fixture
def warnings(tapewright):
    def rules(*arguments):
        out = tapewright("check", "--format", "json", *arguments)[1]
        return [warning["rule"] for warning in json.loads(out)["warnings"]]

    return rules


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("tapewright: ignore[host_escape]", "unknown rule `host_escape`; did you mean `host-escape`?"),
        ("noqa  # tapewright: ignore[host-escape, predcit] why", "did you mean `predict`?"),
        ("tapewright: ignore[]", "names no rule"),
        ("tapewright: ignore(host-escape)", "`host-escape` is not in square brackets"),
        ("tapewright: ignore host-escape", "`host-escape` is not in square brackets"),
        ("tapewright: ignore[host-escape", "malformed"),
        ("tapewright ignore[host-escape]", "malformed"),
        ("tapewright:ingore[host-escape]", "malformed"),
        ("Tapewright: IGNORE", "malformed"),
        ("tapewright: ignore-next-line", "malformed"),
        ("tapewright: disable=host-escape", "malformed"),
    ],
)
def test_a_mistyped_comment_is_a_warning(check, comment, message):
    (warning,) = check(program(f"tf.square(w.numpy())  # {comment}")).warnings
    assert (warning.rule, warning.location.line) == ("invalid-ignore", 4)
    assert message in warning.message


@pytest.mark.parametrize(
    "line",
    [
        "text = '# tapewright: ignore[zzz]'",
        "text = '''\n# tapewright: ignore[zzz]\n'''",
        "# tapewright ignores this file",
        "# tapewright: a tool that finds cut gradients",
        "# tapewright",
        "# silence it with `# tapewright: ignore[RULE]`",
        "# y = w.numpy()  # tapewright: ignore[host-escape]",
        "print(loss)  # tapewright: ignore[predict, unused-ignore]",
        "print(loss)  # tapewright: ignore[from-a-later-release, invalid-ignore]",
    ],
)
def test_what_is_no_mistake(check, line):
    assert warned(check(program("w * w", line))) == []


def test_the_comment_is_marked_also_in_a_notebook_and_in_a_file_without_gradients(check):
    source = "x = 1\r\né = 2  # tapewright: ignore[zzz] why\r\n"
    cells = [{"cell_type": "code", "source": text} for text in ("%pip install a", source)]
    for content, name, cell in ((source, "a.py", None), (json.dumps({"cells": cells}), "a.ipynb", 2)):
        at = check(content, name).warnings[0].location
        assert (at.cell, at.line, at.column, at.end_column) == (cell, 2, 8, 33)


@pytest.mark.parametrize(
    ("source", "line", "help"),
    [
        (program(f"tf.square(w){STALE}"), 4, "remove it."),
        (program("w * w", f"shown = loss.numpy(){STALE}"), 6, "remove it."),
        (program("w * w", "print(loss)  # tapewright: ignore"), 6, "remove it."),
        (program("tf.square(w.numpy())", "print(loss)  # tapewright: ignore[predict]"), 6, "remove it."),
        (program("tf.exp(w.numpy())  # tapewright: ignore[host-escape, predict]"), 4, "remove `predict`"),
        (HEAD + "# tapewright: ignore\n" + TAPED.format("solver.cost(w)"), 3, "at the end of the line"),
    ],
)
def test_a_stale_comment_is_a_warning(check, source, line, help):
    report = check(source)
    assert warned(report) == [("unused-ignore", line)]
    assert help in report.warnings[0].help


NEEDED = {
    "it silences": program(f"tf.square(w.numpy()){STALE}"),
    "inside the span": program(f"tf.square(tf.exp(\n{STALE}\n w).numpy())"),
    "an unknown call": program(f"solver.cost(w){STALE}"),
    "a cut on one side": program(f"w.numpy() if flag else w{STALE}"),
    "a doubt beside a fault": program(f"tf.sign(w) + solver.cost(w){STALE}"),
    "values": program("tf.clip_by_value(w, 5, 6)  # tapewright: ignore[zero-gradient-op]"),
    "values, with no name": program("tf.clip_by_value(w, 5, 6)  # tapewright: ignore"),
    "the registry": program("tf.math.nextafter(w, 2.0)  # tapewright: ignore[no-gradient-op]"),
    "no caller": program("w * w", f"def other(x):\n    return x.numpy(){STALE}"),
    "a library may call it": program("w * w", f"def f():\n    return w.numpy(){STALE}\nf()\nsolver.run(f)"),
    "no gradient call": f"{HEAD}y = w.numpy(){STALE}",
}


@pytest.mark.parametrize("source", NEEDED.values(), ids=NEEDED)
def test_a_comment_that_run_may_need_is_not_unused(check, source):
    assert "unused-ignore" not in dict(warned(check(source)))


def test_no_comment_on_a_labelled_fault_is_unused_even_where_check_misses_the_fault(check):
    for each in RUNNABLE:
        if each.says("expect"):
            source = re.sub(r"# expect: ([\w-]+)", r"# tapewright: ignore[\1]", each.source)
            report = check(source)
            assert report.findings or not report.warnings, each.name


def test_a_helpers_comment_is_unused_only_if_all_its_callers_were_followed(project, warnings):
    project({"lib/helper.py": HELPER, "lib/__init__.py": "", "pyproject.toml": ""})
    assert warnings() == []
    project({"a.py": USER.replace("helper", "lib.helper")})
    assert warnings() == warnings("lib/helper.py") == ["unused-ignore"]
    assert warnings("lib") == warnings("a.py") == []
    for other in (HEAD + TAPED.format("solver.run(cost(w))"), "solver.train(cost)"):
        project({"b.py": f"from lib.helper import cost\n{other}"})
        assert warnings() == warnings("lib/helper.py") == []


def test_a_comment_that_an_importer_needs_is_used(project, warnings):
    helper = HELPER.replace("(x) ", "(x.numpy()) ") + HEAD + TAPED.format("w * w") + "cost(w)\n"
    project({"helper.py": helper, "a.py": USER})
    assert warnings() == warnings("helper.py") == []


def test_settings_and_options_govern_the_warnings(project, warnings, tapewright):
    project({"a.py": program(f"w * w{STALE}", "# tapewright: ignore[zzz]")})
    assert warnings() == ["unused-ignore", "invalid-ignore"]
    assert (tapewright("check")[0], tapewright("check", "--strict")[0]) == (0, 1)
    assert warnings("--ignore", "host-escape") == warnings("--ignore", "unused-ignore") == ["invalid-ignore"]
    assert warnings("--select", "host-escape") == []
    project({"pyproject.toml": "[tool.tapewright.per-file-ignores]\n'a.py' = ['invalid-ignore']"})
    assert warnings() == ["unused-ignore"]
