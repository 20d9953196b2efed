"""Run `tapewright train` with its default presets, and score each run on 100 fresh episodes.

    python benchmarks/learning.py                       # every row
    python benchmarks/learning.py ddpg-car --seeds 0 1  # a part; the table shows all that has been measured

The time is that of the whole command. The run folders stay under runs/benchmarks/, for `plot` and `play`.
"""

import argparse
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean
from typing import NamedTuple

from results import HOME, print_table, recall, remember

from tapewright import rl


class Row(NamedTuple):
    command: str
    goal: float
    """The mean return to reach. For the car: the share that finishes, which must also average 8.3 s."""
    limit: int
    """Seconds."""


ROWS = {
    "reinforce-cartpole": Row("reinforce CartPole-v1", 475, 60),
    "dqn-cartpole": Row("dqn CartPole-v1", 475, 60),
    "online-dqn-cartpole": Row("online-dqn CartPole-v1", 475, 60),
    "dqn-no-target": Row("dqn CartPole-v0 --set target_network=false", 195, 60),
    "ppo-cartpole": Row("ppo CartPole-v1", 475, 30),
    "ppo-acrobot": Row("ppo Acrobot-v1", -100, 60),
    "ddpg-pendulum": Row("ddpg Pendulum-v1", -200, 120),
    "td3-pendulum": Row("td3 Pendulum-v1", -200, 120),
    "sac-pendulum": Row("sac Pendulum-v1", -200, 120),
    "ddpg-car": Row("ddpg tapewright/Car-v0", 0.95, 180),
    "online-dqn-snake": Row("online-dqn tapewright/SnakeEgo-v0", 200, 180),
    "dqn-snake": Row("dqn tapewright/Snake-v0", 200, 600),
    "reinforce-catch": Row("reinforce tapewright/Catch-v0", 0.8, 300),
}


def train(name, seed):
    out = HOME / f"{name}-{seed}"
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "tapewright", "train", *ROWS[name].command.split()]
    began = time.monotonic()
    subprocess.run([*command, "--seed", str(seed), "--out", out], check=True)
    return out, time.monotonic() - began


def score(name, out):
    """The figure to show, and whether it meets the goal."""
    played = rl.evaluate(out, 100)
    if name == "ddpg-car":
        seconds = fmean(played.lengths) / 10
        passed = played.success_rate >= ROWS[name].goal and seconds <= 8.3
        return f"{played.success_rate:.0%} in {seconds:.2f} s", passed
    return f"{played.mean_return:.4g}", played.mean_return >= ROWS[name].goal


def table_row(row, runs):
    runs = sorted(runs, key=lambda run: run["seed"])
    times = "-".join(dict.fromkeys(f"{pick(run['seconds'] for run in runs):.0f}" for pick in (min, max)))
    passed = sum(run["passed"] and run["seconds"] <= row.limit for run in runs)
    scores = ", ".join(run["score"] for run in runs)
    return (
        f"`{row.command}`",
        f"{row.goal:g} in {row.limit} s",
        scores,
        f"{times} s",
        f"{passed} of {len(runs)}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help="\n".join(ROWS))
    parser.add_argument("--seeds", nargs="*", type=int, help="0 to 4, or 0 for rows of over 3 minutes")
    parser.add_argument(
        "--jobs", type=int, default=1, help="runs at a time; more make the times upper bounds"
    )
    arguments = parser.parse_args()
    if set(arguments.rows) - set(ROWS):
        parser.error(f"choose from {', '.join(ROWS)}")
    trials = [
        (name, seed)
        for name in arguments.rows
        for seed in (
            range(5 if ROWS[name].limit <= 180 else 1) if arguments.seeds is None else arguments.seeds
        )
    ]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        trained = list(pool.map(lambda trial: train(*trial), trials))
    for (name, seed), (out, seconds) in zip(trials, trained, strict=True):
        shown, passed = score(name, out)
        remember(
            "learning", {"row": name, "seed": seed, "seconds": seconds, "score": shown, "passed": passed}
        )
    results = recall("learning", "row", "seed")
    measured = {name: runs for name in ROWS if (runs := [run for run in results if run["row"] == name])}
    print_table(
        ["`tapewright train`", "Goal", "Score by seed", "Time", "Passed"],
        [table_row(ROWS[name], runs) for name, runs in measured.items()],
    )


if __name__ == "__main__":
    main()
