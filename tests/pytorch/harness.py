"""Run or check small PyTorch programs, labelled as in the corpus."""

import textwrap

from corpus.programs import Program, check, run

PRELUDE = """\
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x, y = torch.randn(8, 3), torch.randn(8, 1)


def mlp(outputs=1, inputs=3):
    return nn.Sequential(nn.Linear(inputs, 4), nn.Tanh(), nn.Linear(4, outputs))


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


net = mlp()
sgd = torch.optim.SGD(net.parameters(), lr=0.1)
"""


def program(snippet):
    return Program("program", PRELUDE + textwrap.dedent(snippet))


def ran(snippet, folder):
    """The report of `run`, which has to be as the snippet is labelled."""
    labelled = program(snippet)
    report = run(labelled.source, folder)[0]
    labelled.assert_as_labelled(report)
    return report


def checked(snippet, folder):
    """Likewise for `check`."""
    labelled = program(snippet)
    report = check(labelled.source, folder)
    labelled.assert_as_labelled(report)
    return report
