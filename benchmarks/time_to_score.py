"""Time to score: from the launch of the process until the policy first reaches a goal on 100 fresh episodes.

    python benchmarks/time_to_score.py                       # the six rows, beside the peers
    python benchmarks/time_to_score.py ppo-hopper --seeds 0  # a part; the table shows all results so far
    python benchmarks/time_to_score.py --others              # tapewright alone, on further tasks

Ours is `tapewright train --preset general`, and the peers have RL Zoo's tuned settings. referee.py judges all
three. A peer's result is measured once for each processor, and then reused. Run it with nothing else busy.
Box2D and MuJoCo come with `pip install --group benchmarks`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import peers
from results import print_table, recall, remember

HERE = Path(__file__).resolve().parent


class Row(NamedTuple):
    algorithm: str
    env: str
    goal: float
    limit: int = 180
    """Seconds. A run that fails, or ends without reaching the goal, counts as this."""


ROWS = {
    "ppo-cartpole": Row("ppo", "CartPole-v1", 475),
    "ppo-acrobot": Row("ppo", "Acrobot-v1", -100),
    "ppo-lander": Row("ppo", "LunarLander-v3", 200),
    "ppo-hopper": Row("ppo", "Hopper-v5", 1500, 360),
    "dqn-cartpole": Row("dqn", "CartPole-v1", 475),
    "sac-pendulum": Row("sac", "Pendulum-v1", -200),
}
OTHERS = {
    "ppo-pole": Row("ppo", "InvertedPendulum-v5", 950),
    "ppo-double-pole": Row("ppo", "InvertedDoublePendulum-v5", 9100),
    "ppo-cheetah": Row("ppo", "HalfCheetah-v5", 1500),
    "ppo-walker": Row("ppo", "Walker2d-v5", 1500, 360),
    "dqn-acrobot": Row("dqn", "Acrobot-v1", -100),
    "dqn-lake": Row("dqn", "FrozenLake-v1", 0.7),
    "sac-pole": Row("sac", "InvertedPendulum-v5", 950),
    "td3-reacher": Row("td3", "Reacher-v5", -5),
}
"""No default was chosen on these."""


def measure(row, library, seed, settings=()):
    """`settings` are for tapewright, each as KEY=VALUE."""
    with tempfile.TemporaryDirectory() as out:
        if library == "tapewright":
            command = [sys.executable, "-m", "tapewright", "train", row.algorithm, row.env, f"--seed={seed}"]
            command += ["--preset", "general", "--out", out, "--callback", f"{HERE}/referee.py:of_tapewright"]
            command += [f"--set={setting}" for setting in settings]
        else:
            command = [peers.python(), HERE / "zoo.py", library, row.algorithm, row.env, str(seed)]
        trial = json.dumps({**row._asdict(), "launched": time.time()})
        ran = subprocess.run(command, env=os.environ | {"TRIAL": trial}, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(f"{library} failed on {row.env}:\n{ran.stderr}")
    verdicts = [json.loads(line) for line in ran.stdout.splitlines() if line.startswith("{")]
    return verdicts[0] if verdicts else {"seconds": row.limit, "steps": None, "score": None}


def setup(name, library):
    """What a stored result depends on, besides the seed and the processor."""
    return [*(ROWS | OTHERS)[name], *(peers.REQUIREMENTS if library in peers.NAMES else ())]


def measured(name, library):
    results = recall("time_to_score", "row", "library", "seed")
    own = (each for each in results if (each["row"], each["library"]) == (name, library))
    return {each["seed"]: each for each in own if each["setup"] == setup(name, library)}


def cell(runs):
    each = ("failed" if run["score"] is None else f"{run['seconds']:.0f}" for _, run in sorted(runs.items()))
    return f"{typical(runs):.1f} s ({', '.join(each)})" if runs else ""


def typical(runs):
    return median(run["seconds"] for run in runs.values())


def show(rows, rivals):
    table, leads = [], {library: [] for library in rivals}
    for name, row in rows.items():
        ours = measured(name, "tapewright")
        table.append(line := [f"`{row.algorithm} {row.env}`", f"{row.goal:,g}", cell(ours)])
        for library in rivals:
            if (theirs := measured(name, library)) and ours:
                leads[library].append(typical(theirs) / typical(ours))
            line += [cell(theirs), f"{leads[library][-1]:.1f}" if theirs and ours else ""]
    if rivals and all(len(each) == len(rows) for each in leads.values()):
        means = [text for each in leads.values() for text in ("", f"{geometric_mean(each):.1f}")]
        table.append(["Geometric mean", "", "", *means])
    headings = [text for library in rivals for text in (peers.NAMES[library], "Times ours")]
    print_table(["Task", "Goal", "tapewright", *headings], table)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
    parser.add_argument("--others", action="store_true", help=", ".join(OTHERS))
    parser.add_argument(
        "--seeds", nargs="*", type=int, default=[0, 1, 2], help="give none for the table alone"
    )
    parser.add_argument("--only", nargs="+", choices=["tapewright", *peers.NAMES])
    arguments = parser.parse_args()
    rows, rivals = (OTHERS, []) if arguments.others else (ROWS, list(peers.NAMES))
    if set(arguments.rows) - set(rows):
        parser.error(f"choose from {', '.join(rows)}")
    for name in arguments.rows or rows:
        for seed in arguments.seeds:
            for library in arguments.only or ["tapewright", *rivals]:
                if library == "tapewright" or seed not in measured(name, library):
                    trial = {"row": name, "library": library, "seed": seed, "setup": setup(name, library)}
                    remember("time_to_score", trial | measure(rows[name], library, seed))
    show(rows, rivals)


if __name__ == "__main__":
    main()
