"""How long `tapewright train` takes to finish its first update, beyond what importing TensorFlow takes.

Both clocks start with the launch of the process. The figures are medians of three launches, taken in turns.
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from results import print_table

LAUNCHES = 3
IMPORT = "import tensorflow, time; print(time.time())"
COMMANDS = [
    *(f"{algorithm} CartPole-v1" for algorithm in ("reinforce", "ppo", "dqn", "online-dqn")),
    *(f"{algorithm} Pendulum-v1" for algorithm in ("ddpg", "td3", "sac")),
    "dqn tapewright/Snake-v0",
    "reinforce ALE/Pong-v5",
    "ppo ALE/Pong-v5",
]


def leave(status):
    """A row of metrics waits for the updates that it counts."""
    if status.metrics["updates"]:
        print(time.time(), flush=True)
        os._exit(0)


def until_it_prints(*arguments):
    launched = time.time()
    printed = subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout
    return float(printed) - launched


def until_the_first_update(command):
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--set", "log_every=1", "--callback", f"{__file__}:leave"]
        return until_it_prints("-m", "tapewright", "train", *command.split(), *options)


def row(command):
    pairs = [(until_it_prints("-c", IMPORT), until_the_first_update(command)) for _ in range(LAUNCHES)]
    imported, updated = map(median, zip(*pairs, strict=True))
    return f"`{command}`", *(f"{seconds:.1f} s" for seconds in (imported, updated, updated - imported))


if __name__ == "__main__":
    print_table(
        ["`tapewright train`", "Import", "First update", "Beyond"], map(row, sys.argv[1:] or COMMANDS)
    )
