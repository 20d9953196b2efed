"""What `tapewright run` costs a PyTorch loop, beside plain Python and `detect_anomaly`.

Run it with nothing else busy.

python benchmarks/torch_overhead.py [mlp] [cnn] [memory]
"""

import os
import sys
import tempfile
from pathlib import Path

from overhead import memory, slowdown

LOOP = """
import json, resource, sys, time
import torch
from torch import nn

torch.set_num_threads(1)
torch.manual_seed(0)
torch.autograd.set_detect_anomaly("checked" in sys.argv)
if sys.argv[1] == "mlp":
    model = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1))
    x, y, criterion = torch.randn(64, 8), torch.randn(64, 1), nn.MSELoss()
else:
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(800, 10)),
    )
    x, y, criterion = torch.randn(32, 1, 28, 28), torch.randint(10, (32,)), nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)

def step():
    optimizer.zero_grad()
    loss = criterion(model(x), y)
    loss.backward()
    optimizer.step()

step()
print("ready", flush=True)
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        step()
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]), flush=True)
"""


def main():
    # Otherwise it is luck whether glibc hands a process's activations back to the system at every step.
    os.environ.update(MALLOC_TRIM_THRESHOLD_=str(1 << 30), MALLOC_MMAP_THRESHOLD_=str(1 << 25))
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "program.py")
        script.write_text(LOOP)
        parts = {
            "mlp": lambda: slowdown(
                script, "mlp", "detect_anomaly", launches=4, rounds=10, turns=10, steps=20
            ),
            "cnn": lambda: slowdown(
                script, "cnn", "detect_anomaly", launches=4, rounds=10, turns=10, steps=4
            ),
            "memory": lambda: memory(script, {"mlp": 5_000, "cnn": 300}),
        }
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
