"""`torch.compile` compiles what it would have, and what can be told from outside is told."""

import textwrap

import pytest
import torch
from corpus.programs import output_of
from pytorch.harness import PRELUDE
from torch._dynamo.utils import counters

import tapewright

NETWORK = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(3, 4), nn.Linear(4, 1)

    def forward(self, x):
        return self.head(CUT(self.body(x)).tanh())


def compiled(function, backend="eager", **options):
    return torch.compile(function, backend=backend, **options)


net = Net()
sgd = torch.optim.SGD(net.parameters(), lr=0.1)
"""


def report_of(snippet, folder, *, is_cut):
    """It has to give the same weights, graphs, breaks and compiled frames as by itself."""

    def outcome():
        torch.compiler.reset()
        counters.clear()
        output = output_of(path)
        return output, dict(counters["stats"]), dict(counters["frames"]), counters["graph_break"].total()

    path = folder / "program.py"
    source = PRELUDE + NETWORK + textwrap.dedent(snippet) + "print([e.tolist() for e in net.parameters()])"
    path.write_text(source.replace("CUT(", "torch.detach(" if is_cut else "("))
    with tapewright.trace() as report:
        recorded = outcome()
    assert recorded == outcome()
    assert report.findings == []
    return report


def said(report):
    return [(each.rule, "body.weight`" in each.label) for each in report.warnings]


WHOLE_GRAPH = """
    fast = compiled(net, "aot_eager", fullgraph=True)
    for _ in range(5):
        descend(sgd, F.mse_loss(fast(x), y))
"""
WHOLE_STEP = """
    step = compiled(lambda: descend(sgd, F.mse_loss(net(x), y)))
    for _ in range(5):
        step()
"""


@pytest.mark.parametrize("snippet", [WHOLE_GRAPH, WHOLE_STEP], ids=["a graph", "a step"])
def test_the_inside_is_unknown_and_a_weight_that_is_cut_there_is_named(snippet, tmp_path):
    report = report_of(snippet, tmp_path, is_cut=False)
    assert (report.warnings, report.gradient_calls) == ([], 5)
    assert "inside was not recorded" in report.sites[0].reason
    assert said(report_of(snippet, tmp_path, is_cut=True)) == [("unused-variable", True)]


def test_a_compiled_optimizer(tmp_path):
    snippet = """
        step = compiled(lambda: sgd.step())
        for _ in range(5):
            sgd.zero_grad()
            F.mse_loss(net(x), y).backward()
            step()
    """
    report = report_of(snippet, tmp_path, is_cut=False)
    assert (report.warnings, report.sites[0].verdict) == ([], "reaches")
    assert [each.rule for each in report_of(snippet, tmp_path, is_cut=True).warnings] == ["stop-gradient"]


def test_gradients_that_are_cleared_inside(tmp_path):
    snippet = """
        @compiled
        def step():
            F.mse_loss(net(x), y).backward()
            sgd.step()
            sgd.zero_grad()

        for _ in range(5):
            step()
    """
    report = report_of(snippet, tmp_path, is_cut=True)
    assert report.warnings == []
    assert "inside `torch.compile`, and there was none for `net.body.weight`" in report.sites[0].reason


def test_a_term_that_is_cut_inside_does_not_reach(tmp_path):
    snippet = """
        net = nn.Linear(3, 1)
        decay = compiled(lambda weight: CUT(weight).square().sum())
        descend(torch.optim.SGD(net.parameters(), lr=0.1), F.mse_loss(net(x), y) + decay(net.weight))
    """
    assert report_of(snippet, tmp_path, is_cut=True).sites[0].verdict == "unknown"


def test_a_cut_before_it_is_located(tmp_path):
    snippet = "descend(sgd, F.mse_loss(compiled(net.head)(CUT(net.body(x))), y))\n"
    assert [each.rule for each in report_of(snippet, tmp_path, is_cut=True).warnings] == ["stop-gradient"]


def test_a_function_that_is_older_than_the_recording_is_not_compiled_again():
    graphs = []
    double = torch.compile(lambda value: 2 * value, backend=lambda graph, _: graphs.append(graph) or graph)
    double(torch.ones(2))
    with tapewright.trace():
        double(torch.ones(2))
    double(torch.ones(2))
    assert len(graphs) == 1
