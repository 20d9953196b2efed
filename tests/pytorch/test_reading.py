"""`check` on PyTorch programs, and the table that it reads them by."""

import re
from pathlib import Path

import pytest
import torch
from corpus.programs import check
from pytorch.harness import checked

from tapewright.frameworks.torch.library import table

_, *PARTS = re.split(
    r"^## (.*)\n", Path(__file__).with_name("reading.txt").read_text("utf-8"), flags=re.MULTILINE
)
SNIPPETS = dict(zip(PARTS[::2], PARTS[1::2], strict=True))


@pytest.mark.parametrize("title", SNIPPETS)
def test_check(title, tmp_path):
    snippet = SNIPPETS[title]
    report = checked(snippet, tmp_path)
    # The prelude's `descend` has a call too, which is unknown where nothing uses it.
    sites = report.sites if "descend(" in snippet else report.sites[1:]
    if title.startswith("right"):
        assert {site.verdict for site in sites} == {"reaches"}
    if doubt := re.search("# unknown: (.*)", snippet):
        assert [doubt[1] in site.reason for site in sites] == [True]


BOTH = """\
import tensorflow as tf
import torch

v = tf.Variable(1.0)
with tf.GradientTape() as tape:
    ours = tf.square(v).numpy()
tape.gradient(ours, v)

w = torch.ones(1, requires_grad=True)
theirs = (2 * w).detach()
theirs.backward()
print(w.grad)
"""


def test_each_tensor_of_a_file_with_both_frameworks_is_read_as_its_own(tmp_path):
    first, second = check(BOTH, tmp_path).findings
    assert (first.rule, first.location.line) == ("host-escape", 6)
    assert (second.rule, second.location.line) == ("stop-gradient", 10)
    assert not re.search(r"tape|tf\.|Keras", f"{second.message} {second.help}")


def test_names_of_keras_mean_nothing_in_a_pytorch_file(tmp_path):
    source = "import torch\nfrom parts import *\nmodel = Sequential([Dense(1)])\nmodel.compile(loss='mse')\n"
    assert check(source + "model.fit(x, epochs=2)\n", tmp_path).sites == []


def test_a_file_that_imports_pytorch_only_through_another(tmp_path):
    (tmp_path / "parts.py").write_text(
        "import torch\nnet = torch.nn.Linear(1, 1)\nadam = torch.optim.Adam(net.parameters())\n"
    )
    source = "from parts import adam, net\nadam.zero_grad()\nnet(x).sign().sum().backward()\nadam.step()\n"
    assert [(f.rule, f.location.line) for f in check(source, tmp_path).findings] == [("zero-gradient-op", 3)]


@pytest.mark.skipif(
    not table.PATH.read_text("utf-8").startswith(f"torch {torch.__version__.partition('+')[0]}\n"),
    reason="the table is of another version",
)
def test_the_table_is_what_pytorch_does(monkeypatch):
    """The methods that are said to give zeros, and a spread of all the rows."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from tools.torch_table import classes, functions

    rows, names = table.rows(), set(classes.names())
    flat = [name for name, row in rows.items() if name.startswith("Tensor.") and row.effects == table.ZEROS]
    for name in {*flat, *list(rows)[::60], "Tensor.detach", "nn.Linear", "distributions.Categorical"}:
        measured = classes.measure(name) if name in names else functions.measure(name)
        assert measured == "\t".join(rows[name]), name
