"""A notebook is mended in its cells, and the rest of its file stays as it is."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fix.harness import HEAD

from tapewright.editing.files import NoEditError, OutOfReachError
from tapewright.editing.patch import Patch
from tapewright.editing.project import read_file
from tapewright.errors import UsageError
from tapewright.findings import Finding, Location, Related
from tapewright.fix.command import fix
from tapewright.fix.proposing import propose
from tapewright.fix.trials import Script
from tapewright.fix.trials.outcome import Outcome
from tapewright.frameworks.tensorflow.edits import VOCABULARY

BOOK = Path("book.ipynb")
LOOP = """\
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = score(x)
    sgd.apply(tape.gradient(loss, net.trainable_weights), net.trainable_weights)"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(*sources, as_lines=True, **style):
    """The first cell is Markdown, so the sources are those of cells 2 and on."""
    output = {"output_type": "stream", "name": "stdout", "text": ['"source": ["é"]\n']}
    cells = [{"cell_type": "markdown", "source": ["# Größe"]}] + [
        {
            "cell_type": "code",
            "metadata": {"source": "mine", "weight": 1.10},
            "outputs": [output],
            "source": source.splitlines(keepends=True) if as_lines else source,
        }
        for source in sources
    ]
    return json.dumps({"cells": cells, "nbformat": 4}, **({"indent": 1, "ensure_ascii": False} | style))


def patches(rule, *marked, dress=str.encode, **style):
    """For a finding that is placed by hand: «the cut» and ⟦a related span⟧."""

    def unmarked(text):
        return re.sub("[«»⟦⟧]", "", text)

    def position(text):
        lines = unmarked(text).split("\n")
        return len(lines), len(lines[-1]) + 1

    def spans(pattern):
        return [
            Location(str(BOOK), *position(source[: found.start()]), *position(source[: found.end()]), cell)
            for cell, source in enumerate(marked, 2)
            for found in re.finditer(pattern, source, re.DOTALL)
        ]

    BOOK.write_bytes(dress(saved(*map(unmarked, marked), **style)))
    story = tuple(Related("", span) for span in spans("⟦.*?⟧"))
    finding, start = Finding(rule, "none", "", "", "", spans("«.*?»")[0], (), story), Patch(VOCABULARY)
    return [start.extended([proposal]) for proposal in propose(finding, start, Outcome(main=str(BOOK)))]


def mended(rule, *marked):
    [patch] = patches(rule, *marked)
    return ["".join(cell["source"]) for cell in json.loads(patch.texts[str(BOOK)])["cells"][1:]]


@pytest.mark.parametrize(
    ("style", "dress"),
    [
        ({}, str.encode),
        ({"as_lines": False}, str.encode),
        ({"indent": None, "separators": (",", ":"), "ensure_ascii": True}, str.encode),
        ({"indent": "\t"}, lambda text: (text + "\n").replace("\n", "\r\n").encode("utf-8-sig")),
        ({"indent": 2}, lambda text: text.replace("<", "\\u003c").replace("1.1", "1.10").encode()),
    ],
    ids=["jupyter", "strings", "one line", "windows", "colab"],
)
def test_only_the_changed_lines_of_the_file_change(style, dress):
    cell = "ok = 1 < 2\nwith {} as t:\n{}    é = f(x)\n{}"
    marked = cell.format("«T()»", "", "⟦t.gradient(é, x)⟧")
    [patch] = patches("unwatched", "a = 1\n", marked, "", dress=dress, **style)
    patch.write()
    wanted = cell.format("T()", "    t.watch(x)\n", "t.gradient(é, x)")
    assert BOOK.read_bytes() == dress(saved("a = 1\n", wanted, "", **style))


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_patch_reads_the_diff():
    [patch] = patches("variable-copy", "y = «tf.Variable(x)»")
    subprocess.run(["patch", "-p0", "--batch"], input=b"".join(patch.diff()), check=True)
    assert BOOK.read_bytes() == saved("y = x").encode()


def test_a_notebook_that_was_saved_meanwhile_is_not_overwritten():
    [patch] = patches("variable-copy", "y = «tf.Variable(x)»")
    BOOK.write_bytes(BOOK.read_bytes().replace(b"stdout", b"stderr"))
    with pytest.raises(UsageError, match="changed while"):
        patch.write()


def test_work_moves_from_one_cell_to_another():
    after = mended(
        "outside-tape", "n = 1\ny = «net(x)»", "%%time\nwith T() as t:\n  z = y\n⟦t.gradient(z, w)⟧"
    )
    assert after == ["n = 1", "%%time\nwith T() as t:\n  y = net(x)\n  z = y\nt.gradient(z, w)"]


def test_work_does_not_move_past_a_magic_that_may_read_it():
    after = mended("outside-tape", "y = «net(x)»\n%store y", "with T() as t:\n  z = y\n⟦t.gradient(z, w)⟧")
    assert after == ["with T() as t:\n  y = net(x)\n%store y", "with t:\n  z = y\nt.gradient(z, w)"]


def test_an_import_is_added_ahead_of_its_use():
    after = mended(
        "host-escape", "import os\nimport numpy as np", "def f(y):\n  return «np.sum(y)»", "import re"
    )
    assert after == [
        "import os\nimport numpy as np\nimport tensorflow as tf",
        "def f(y):\n  return tf.reduce_sum(y)",
        "import re",
    ]


def test_a_timed_line_keeps_its_magic_and_a_cell_its_line_ends():
    assert mended("variable-copy", "!ls\r\n%time y = «tf.Variable(x)»;") == ["!ls\r\n%time y = x;"]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["%%writefile parts.py\ny = «net(x)»"], "cell 2 of book.ipynb is under `%%writefile`"),
        (["%timeit «net(x)»"], "line 1 of cell 2 of book.ipynb is not plain Python"),
        (["%time y = «net(x)»", "with T() as t:\n  z = y\n⟦t.gradient(z, w)⟧"], "line 1 of cell 2"),
        (["with T() as t:\n  y = f(x)\nz = «g(y)»", "v = ⟦h(z)⟧\n⟦t.gradient(v, w)⟧"], "end in another"),
    ],
)
def test_what_cannot_be_edited_is_named(cells, reason):
    with pytest.raises(OutOfReachError, match=re.escape(reason)):
        patches("outside-tape", *cells)


def test_an_edit_may_not_break_its_cell():
    BOOK.write_bytes(saved("y = 1").encode())
    file = read_file(str(BOOK))
    with pytest.raises(NoEditError):
        file.applied(file.insert_before(file.tree.body[0], "if y:"))


@pytest.fixture
def run_book(trials, capsys):
    def run_book(*cells, steps=5):
        Path("lab").mkdir()
        Path("lab/book.ipynb").write_bytes(saved(HEAD, *cells).encode())
        status = fix(Script("lab/book.ipynb", (), steps, 300), trials, write=True)
        return status, capsys.readouterr().err, Path("lab/book.ipynb").read_bytes()

    return run_book


def test_a_notebook_is_tried_in_ipython_and_leaves_no_trace(run_book):
    score = "@tf.function\ndef score(x):\n    return tf.reduce_mean({} ** 2)"
    rest = ["!echo 1 > made\nassert open('made').read() == '1\\n'", f"%%time\n{LOOP}", "loss"]
    status, said, after = run_book(score.format("tf.cast(net(x) * 9, tf.int32)"), *rest)
    assert status == 0, said
    assert after == saved(HEAD, score.format("(net(x) * 9)"), *rest).encode()
    assert [path.name for path in Path("lab").iterdir()] == ["book.ipynb"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux isolates trials")
def test_shell_lines_and_keras_work_where_namespaces_are_forbidden():
    score = "def score(x):\n    return tf.reduce_mean({})"
    BOOK.write_bytes(saved(HEAD, "!echo 1 > made", score.format("net.predict(x)"), LOOP).encode())
    command = [
        sys.executable,
        Path(__file__).with_name("launcher.py"),
        "no-namespaces",
        "fix",
        "--write",
        BOOK,
    ]
    subprocess.run(command, check=True)
    assert BOOK.read_bytes() == saved(HEAD, "!echo 1 > made", score.format("net(x)"), LOOP).encode()
    assert list(Path().iterdir()) == [BOOK]


def test_a_magic_that_no_trial_reached_may_mind_the_patch(run_book):
    model = """\
class Net:
    def q(self):
        self.last = net(x).numpy()
        return self.last
me = Net()"""
    loop = LOOP.replace("range(2)", "range(9)").replace("score(x)", "tf.reduce_mean(me.q())")
    status, said, _ = run_book(model, loop, "n = 1\n%timeit me.last.argmax()", steps=3)
    assert status == 1
    assert "`last` is of another type now, and no trial ran lab/book.ipynb, cell 5, line 2" in said


def test_the_twins_compare_what_a_notebook_holds(run_book):
    descent = """\
w, history = tf.Variable([1.0, 2.0]), []
keep = history.append
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(w**2)
    slope = tape.gradient(loss, w)
    keep(w)
    w = w - 0.1 * slope"""
    _, _, after = run_book(descent)
    assert b"tape.watch(w)" in after  # and not `assign_sub`, which is tried first and spoils the history


def test_a_fault_in_a_written_module_is_left_to_the_user(run_book):
    parts = "%%writefile parts.py\nimport numpy as np\ndef score(y):\n    return np.mean(y)"
    status, said, _ = run_book(
        parts, "import parts\nscore = lambda x: tf.constant(parts.score(net(x)))", LOOP
    )
    assert status == 1
    assert "edited by hand: cell 3 of lab/book.ipynb is under `%%writefile`" in said
