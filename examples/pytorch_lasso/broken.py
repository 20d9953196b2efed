"""Find the 3 of 20 features that matter. An L1 penalty should drive the other weights to zero."""

import torch

torch.manual_seed(0)
features = torch.randn(40, 20)
outcomes = features[:, :3].sum(dim=1, keepdim=True) + 0.5 * torch.randn(40, 1)

model = torch.nn.Linear(20, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

for _ in range(500):
    error = torch.nn.functional.mse_loss(model(features), outcomes)
    penalty = model.weight.abs().sum().item()
    loss = error + 0.4 * penalty
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print(f"{(model.weight.abs() > 0.02).sum()} features kept")
