"""The assertions, the pytest plugin, the magic and the formats, on PyTorch."""

import json
import os
import subprocess
import sys

import nbclient
import nbformat
import pytest
import torch
from pytorch.harness import ran
from torch import nn
from torch.utils.checkpoint import checkpoint

from tapewright import trace
from tapewright.report import Format, render
from tapewright.testing import GradientError, assert_does_not_reach, assert_reaches

X = torch.linspace(-1, 1, 12).reshape(4, 3)


@pytest.fixture
def net():
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))


@pytest.mark.parametrize(
    "given",
    [lambda net: net, nn.Module.parameters, lambda net: net.parameters, lambda net: net[0].weight],
    ids=["a module", "its parameters", "a function", "one tensor"],
)
def test_the_assertions_take_each_form_and_leave_grad_alone(net, given):
    kept = net[0].bias.grad = torch.ones(4)
    assert_reaches(lambda: net(X).square().mean(), given(net))
    assert_does_not_reach(lambda: net(X).detach().square().mean(), given(net))
    with pytest.raises(GradientError, match="should have none"):
        assert_does_not_reach(lambda: net(X).square().mean(), given(net))
    assert (net[0].weight.grad, net[0].bias.grad is kept, kept.tolist()) == (None, True, [1] * 4)


@pytest.mark.parametrize(
    ("loss", "rule"),
    [
        (lambda net: net(X).detach().sum(), "stop-gradient"),
        (lambda net: net[1:](net[0](X).detach()).sum(), "stop-gradient"),
        (lambda net: net(X).sum().item(), "host-escape"),
        (lambda net: net(X).square().mean() + net(X).abs().mean().item(), "host-escape"),
        (lambda net: net(X).sign().sum() + 9, "zero-gradient-op"),
        (lambda net: net(X).clamp(5, 6).sum(), "zero-gradient-op"),
        (lambda net: net[0](X).sum(), "unused-variable"),
    ],
)
def test_a_failed_assertion_holds_the_diagnosis(net, loss, rule):
    with trace() as around, pytest.raises(GradientError, match=rf"error\[{rule}\]") as raised:
        assert_reaches(lambda: loss(net), net)
    assert [finding.rule for finding in raised.value.findings] == [rule]
    assert around.findings == []


def test_a_frozen_parameter_is_not_reached_and_a_plain_input_is(net):
    net[0].requires_grad_(False)
    assert_does_not_reach(lambda: net(X).sum(), net[0])
    with pytest.raises(GradientError, match="frozen"):
        assert_reaches(lambda: net(X).sum(), net)
    with torch.no_grad():
        assert_reaches(lambda: net(X), X)
    assert not X.requires_grad


def test_a_module_lends_its_names(net):
    with pytest.raises(GradientError, match=r"a gradient for `2\.weight`, `2\.bias`, and"):
        assert_does_not_reach(lambda: net[2](net[0](X).detach()).sum(), net)


def test_a_reentrant_checkpoint_is_refused_and_not_taken_for_a_cut(net):
    assert_reaches(lambda: checkpoint(net[1:], net[0](X), use_reentrant=False).sum(), net)
    with pytest.raises(ValueError, match="use_reentrant=False"):
        assert_does_not_reach(lambda: checkpoint(net[1:], net[0](X), use_reentrant=True).sum(), net[2])


def test_the_variables_choose_the_framework_even_when_they_come_late():
    tf = pytest.importorskip("tensorflow")
    lazy, weight, calls = nn.LazyLinear(1), tf.Variable(2.0), []
    assert_reaches(lambda: calls.append(1) or lazy(X).sum(), lambda: lazy)
    assert_reaches(lambda: calls.append(2) or weight * weight, lambda: [weight])
    assert calls == [1, 2]


def test_every_format_speaks_pytorch(tmp_path):
    report = ran("descend(sgd, F.mse_loss(net(x).detach(), y))  # expect: stop-gradient", tmp_path)
    for format in Format:
        assert "the loss is cut off from 4 of 4 parameters" in render(report, format)
    (rule,) = json.loads(render(report, Format.SARIF))["runs"][0]["tool"]["driver"]["rules"]
    assert rule["shortDescription"]["text"].startswith("`.detach()` or `.data` leaves parameters")
    assert "import torch" in rule["help"]["markdown"]
    assert "tensorflow" not in json.dumps(rule).lower()


PRELUDE = """\
import sys, torch
w = torch.ones(2, requires_grad=True)
def step(term):
    (w.square().sum() + term).backward()
    gradient, w.grad = w.grad, None
"""
TESTS = """
def test_sound(): step(w.sum())
def test_cut(): step(w.exp().sum().item())
def test_sound_again(): step(w.sum())
def test_alone(): assert "tensorflow" not in sys.modules
"""


def test_the_plugin_fails_only_the_test_with_the_cut(tmp_path):
    (tmp_path / "test_it.py").write_text(PRELUDE + TESTS)
    line = [sys.executable, "-m", "pytest", "--tapewright", "-q", "-p", "tapewright.pytest_plugin"]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    said = subprocess.run(line, cwd=tmp_path, env=env, capture_output=True, text=True, check=False).stdout
    assert "error[host-escape]: a term of the loss trains nothing" in said
    assert "FAILED test_it.py::test_cut" in said
    assert "1 failed, 3 passed" in said


def test_the_magic_in_a_real_kernel(tmp_path):
    cells = [
        "%load_ext tapewright",
        PRELUDE,
        "step(w.sum())",
        "step(w.exp().sum().item())",
        "%%tapewright\nstep(w.sum())",
        "assert 'tensorflow' not in sys.modules",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    resources = {"metadata": {"path": str(tmp_path)}}
    nbclient.NotebookClient(notebook, kernel_name="python3", resources=resources).execute()
    *quiet, (cut,), (asked,), _ = (
        [output.data for output in cell.outputs if output.output_type == "display_data"]
        for cell in notebook.cells
    )
    assert quiet == [[], [], []]
    assert "In:cell 4:1:6" in cut["text/plain"]
    assert "1 reaches its parameters" in asked["text/plain"]
    assert "<th>Parameter</th>" in asked["text/html"]
