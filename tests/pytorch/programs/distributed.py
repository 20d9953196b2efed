"""Two ranks. Both train well at first, and then only the second has a cut."""

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
net = nn.Linear(3, 1)
model = nn.parallel.DistributedDataParallel(net)
sgd = torch.optim.SGD(model.parameters(), lr=0.1)
x, y = torch.randn(8, 3), torch.randn(8, 1)

for _ in range(6):
    sgd.zero_grad()
    (model(x) - y).square().mean().backward()
    sgd.step()

for _ in range(2):
    sgd.zero_grad()
    decay = net.weight.square().sum()
    if dist.get_rank() == 1:
        decay = decay.item()  # expect: host-escape
    ((model(x) - y).square().mean() + decay).backward()
    sgd.step()
dist.destroy_process_group()
