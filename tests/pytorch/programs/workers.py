"""Loaders with each kind of worker, and training in a spawned process."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def rounded(_):
    net = nn.Linear(3, 1)
    net(torch.ones(3)).round().sum().backward()  # expect: zero-gradient-op
    torch.optim.SGD(net.parameters(), lr=0.1).step()


if __name__ == "__main__":
    net = nn.Linear(3, 1)
    sgd = torch.optim.SGD(net.parameters(), lr=0.1)
    rows = TensorDataset(torch.randn(8, 3), torch.randn(8, 1))
    loaders = [
        DataLoader(rows, 4, num_workers=1, multiprocessing_context=how, persistent_workers=stays)
        for how, stays in [("fork", False), ("fork", True), ("spawn", False)]
    ]
    for loader in loaders:
        for x, y in loader:
            sgd.zero_grad()
            (net(x) - y).square().mean().backward()
            sgd.step()
    torch.multiprocessing.spawn(rounded)
