"""A `Sequential` of plain layers is recorded in one go on most steps. Nothing may be lost by that."""

import pytest
import torch
from corpus.programs import run
from pytorch.harness import PRELUDE
from torch import nn

import tapewright
from tapewright.frameworks.torch.recording.features import sequences
from tapewright.record.history import History

LAYERS = {
    nn.Linear: (lambda: nn.Linear(4, 2), (2, 4)),
    nn.Conv1d: (lambda: nn.Conv1d(1, 2, 1), (2, 1, 4)),
    nn.Conv3d: (lambda: nn.Conv3d(1, 2, 1), (2, 1, 2, 2, 2)),
}
NEED_A_SIZE = (nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d)


def sequence_with(kind):
    if kind in LAYERS:
        make, shape = LAYERS[kind]
        return nn.Sequential(make()), torch.randn(shape)
    rest = [] if kind is nn.Conv2d else [kind(2) if kind in NEED_A_SIZE else kind()]
    return nn.Sequential(nn.Conv2d(1, 2, 1), *rest), torch.randn(2, 1, 4, 4)


@pytest.mark.parametrize("kind", sequences.OPERATIONS, ids=lambda kind: kind.__name__)
def test_the_record_is_the_same_as_operation_by_operation(kind, monkeypatch):
    values, add = [], History.add
    monkeypatch.setattr(History, "add", lambda history, value: (values.append(value), add(history, value)))
    records = []
    with tapewright.trace():
        model, batch = sequence_with(kind)
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
        for _ in range(6):
            values.clear()
            result = model(batch)
            records.append([(v.op, v.stack, v.layer, v.is_live, v.tapes, v.parents[1:]) for v in values])
            optimizer.zero_grad()
            result.sum().backward()
            optimizer.step()
    assert len(records[1]) == len(model)
    assert records[1] == records[5]  # the second step is searched, and the sixth is not


LATE = """
    for step in range(12):
        if step == 10:
            {change}
        descend(sgd, F.mse_loss(net(x), y))
"""


@pytest.mark.parametrize(
    "change",
    [
        "net[2].register_forward_hook(lambda layer, given, result: result.detach())",
        "net[2].forward = lambda hidden: hidden[:, :1].detach()",
        "net.append(type('Cut', (nn.Tanh,), {'forward': lambda self, given: given.detach()})())",
    ],
)
def test_code_that_joins_late_is_heard(change, tmp_path):
    report = run(PRELUDE + "if True:" + LATE.format(change=change), tmp_path)[0]
    assert [(each.rule, each.location.text.strip()) for each in report.findings] == [
        ("stop-gradient", change)
    ]
