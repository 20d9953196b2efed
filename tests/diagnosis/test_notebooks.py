"""`tapewright run` on notebooks, in the real IPython. TensorFlow costs seconds, so few of them import it."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

RUN = [sys.executable, "-m", "tapewright", "run", "--format", "json", "--output", "report.json"]
ENVIRONMENT = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONUNBUFFERED": "1"}
NEVER = "print('went on')"


class Ran(NamedTuple):
    status: int
    stdout: str
    stderr: str
    report: dict


def save(path, *cells):
    """After a title, so that the first of these cells is number 2."""
    listed = [{"cell_type": "code", "source": cell} for cell in cells]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": "# Title"}, *listed]}))


def run(folder, *arguments, **environment):
    done = subprocess.run(
        [*RUN, *arguments], cwd=folder, env=ENVIRONMENT | environment, capture_output=True, text=True
    )
    return Ran(done.returncode, done.stdout, done.stderr, json.loads((folder / "report.json").read_text()))


def test_magics_and_shell_lines_take_effect_and_ipython_keeps_nothing(tmp_path):
    for name in ("out", "scratch/out", "home", "temporary"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "settings.py").write_text("OUT = 'scratch'")
    (tmp_path / "scratch/near.py").write_text("NAME = 'near'")
    save(
        tmp_path / "BOOK.IPYNB",
        "OUT = 'production'\n%env DRY_RUN=1\n%run settings.py\n%autosave 0\n%store OUT",
        "%cd -q scratch",
        "import shutil\nshutil.rmtree('out')",
        "  import asyncio, near, os",
        "",
        "slept = await asyncio.sleep(0, 'slept')",
        "%%capture caught\n!echo $OUT",
        "listed = !ls *.py",
        "print(os.environ['DRY_RUN'], OUT, near.NAME, slept, caught.stdout.strip(), listed, __name__)",
    )
    ran = run(tmp_path, "BOOK.IPYNB", HOME=str(tmp_path / "home"), TMPDIR=str(tmp_path / "temporary"))
    assert ran.stdout.splitlines()[-1] == "1 scratch near slept scratch ['near.py'] __main__"
    assert (ran.status, ran.report["script_status"]) == (5, 0)
    assert (tmp_path / "out").exists()
    assert not (tmp_path / "scratch/out").exists()
    assert not [*(tmp_path / "home").iterdir(), *(tmp_path / "temporary").iterdir()]


@pytest.mark.parametrize(
    ("cell", "status", "said"),
    [
        ("\n\n1 / 0", 1, 'book.ipynb, cell 2>", line 3, in <'),
        ("%%capture\n1 / 0", 1, "    1 / 0\n"),
        ("%run fails.py", 1, "KeyError"),
        ("%absent", 1, "`%absent` not found"),
        ("\ndef broken(:", 2, "error: book.ipynb: cell 2: syntax error on line 2"),
        ("import asyncio, sys\nawait asyncio.sleep(0)\nsys.exit(7)", 7, ""),
        ("if True:\n    a = 1\n  b = 2", 2, "cell 2: syntax error on line 3"),
        ("eval('(')", 1, "SyntaxError"),
        ("exit()", 0, ""),
    ],
)
def test_a_failure_or_an_exit_ends_the_notebook(tmp_path, cell, status, said):
    (tmp_path / "fails.py").write_text("raise KeyError")
    save(tmp_path / "book.ipynb", cell, NEVER)
    ran = run(tmp_path, "book.ipynb")
    assert (ran.status, ran.report["script_status"], ran.stdout) == (status or 5, status, "")
    assert said in ran.stderr
    assert "interactiveshell" not in ran.stderr


@pytest.mark.parametrize("cell", ["print('ready'); time.sleep(60)", "!echo ready; sleep 60"])
def test_ctrl_c_ends_the_notebook(tmp_path, cell):
    # A background job inherits "ignore".
    start = "import signal, time\nsignal.signal(signal.SIGINT, signal.default_int_handler);"
    save(tmp_path / "book.ipynb", start, cell, NEVER)
    with subprocess.Popen(
        [*RUN, "book.ipynb"], cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.readline().startswith(b"ready")
        process.send_signal(signal.SIGINT)
        assert b"went on" not in process.stdout.read()
    assert process.returncode == 130


def taped(loss):
    return f"with tf.GradientTape() as tape:\n    loss = w * w + {loss}\ntape.gradient(loss, w);"


def compiled(loss):
    return f"@tf.function\ndef step():\n{textwrap.indent(taped(loss), '    ')}\nstep()"


# Each is some cells, the first of which holds the cut.
CUTS = {
    "blank lines first": ["\n  \n" + taped("tf.floor(w)")],
    "indented": [textwrap.indent(taped("len('é') * tf.floor(w)"), "   ")],
    "after joined lines": ["!true \\\n  --and more\n" + taped("tf.floor(w)")],
    "await": ["import asyncio\nawait asyncio.sleep(0)\n" + taped("tf.floor(w)")],
    "%%time": ["\n%%time\n\n" + taped("tf.floor(w)")],
    "%%capture around %%time": ["%%capture\n%%time\n" + taped("tf.floor(w)")],
    "%%prun": ["%%prun -q\n" + taped("tf.floor(w)")],
    "%%timeit": ["%%timeit -n1 -r1\n" + taped("tf.floor(w)")],
    "%time": [
        "with tf.GradientTape() as tape:\n    %time loss  =  w * w + tf.floor(w)\ntape.gradient(loss, w)"
    ],
    "%time for": ["%time for i in range(3): cut = lambda: tf.floor(w)", taped("cut()")],
    "AutoGraph": [
        "\n  def hard(w):\n      low = 2 * tf.floor(w)\n      return low",
        compiled("hard(w)"),
    ],
    "AutoGraph under %%time": ["%%time\n" + compiled("tf.floor(w)")],
    "%%tapewright": ["%%tapewright\n\n" + taped("tf.floor(w)")],
    "%%writefile": [
        "%%writefile stale.py\nimport tensorflow as tf\ndef loss(w):\n    return tf.floor(w)",
        "import stale\n" + taped("stale.loss(w)"),
    ],
}
CELLS = [
    "%load_ext tapewright\n%cd sub\nimport tensorflow as tf\nw = tf.Variable(2.5)",
    "%run ../other.ipynb",
    *(cell for cells in CUTS.values() for cell in cells),
]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuts")
    save(folder / "books/book.ipynb", *CELLS)
    save(folder / "books/other.ipynb", taped("tf.floor(w)"))
    Path(folder, "books/sub").mkdir()
    Path(folder, "books/sub/stale.py").write_text("def loss(w):\n    return w")
    ran = run(folder, "books/book.ipynb")
    assert (ran.status, ran.report["script_status"], ran.report["not_checked"]) == (1, 0, []), ran.stderr
    return [finding["location"] for finding in ran.report["findings"]]


def place_of_cut(path, number, cell):
    line, text = next((n, text) for n, text in enumerate(cell.split("\n"), 1) if "tf.floor(w)" in text)
    column = text.index("tf.floor(w)") + 1
    span = {"line": line, "column": column, "end_line": line, "end_column": column + len("tf.floor(w)")}
    return {"path": path, "cell": number, **span}


@pytest.mark.parametrize("name", CUTS)
def test_a_finding_is_placed_in_the_cell_as_it_was_typed(places, name):
    if sys.version_info < (3, 11) and name in ("%%prun", "%%timeit"):
        pytest.skip("the columns of such code cannot be recovered")
    number = CELLS.index(cell := CUTS[name][0]) + 2
    found = [place for place in places if place.get("cell") == number]
    assert found == [place_of_cut("books/book.ipynb", number, cell)]


def test_a_notebook_that_another_runs_is_named(places):
    assert places[0] == place_of_cut("books/other.ipynb", 2, taped("tf.floor(w)"))
    assert len(places) == len(CUTS) + 1


@pytest.mark.parametrize(
    ("decorator", "loop"),
    [("", "for _ in range(9):\n    %time step()"), ("@tf.function\n", f"%run -i loop.py\n{NEVER}")],
)
def test_the_step_limit_ends_the_notebook(tmp_path, decorator, loop):
    (tmp_path / "loop.py").write_text("while True:\n    step()")
    start = "%matplotlib inline\nimport tensorflow as tf\nw = tf.Variable(2.0)"
    step = f"{decorator}def step():\n{textwrap.indent(taped('w'), '    ')}"
    save(tmp_path / "book.ipynb", start, step, loop, NEVER)
    ran = run(tmp_path, "--max-steps", "3", "book.ipynb")
    assert (ran.status, ran.report["gradient_calls"]) == (0, 3), ran.stderr
    assert "went on" not in ran.stdout
