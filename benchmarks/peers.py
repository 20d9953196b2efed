"""Train with the same settings in tapewright, Stable-Baselines3 and SBX, one after the other, and compare.

    python benchmarks/peers.py                           # everything: about 30 minutes
    python benchmarks/peers.py ppo --seeds 0 --only sbx  # a part; the table shows all that has been measured

The peers are installed into .venv-peers on first use. Run it with nothing else busy.
"""

import argparse
import json
import subprocess
import sys
import time
import venv
from pathlib import Path
from statistics import median

from results import print_table, recall, remember

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / ".venv-peers"
REQUIREMENTS = [
    "torch==2.13.0",
    "stable-baselines3==2.9.2",
    "sbx-rl==0.28.0",
    "jax==0.10.2",
    "gymnasium==1.4.0",
]
LIBRARIES = ("tapewright", "sb3", "sbx")
SEEDS = {"dqn": [0, 1, 2], "ppo": [0, 1, 2], "ddpg": [0]}


def peers_python():
    python, ready = PEERS / "bin" / "python", PEERS / "ready"
    if not ready.exists():
        venv.create(PEERS, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        ready.touch()
    return python


def measure(algorithm, library, seed):
    python = sys.executable if library == "tapewright" else peers_python()
    launched = time.time()
    command = [python, HERE / "peers_trial.py", library, algorithm, str(seed)]
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
    result["process"] = result.pop("ended") - launched
    return {"algorithm": algorithm, "library": library, "seed": seed, **result}


def table_rows(algorithm, results):
    ours = [result["training"] for result in results if result["library"] == "tapewright"]
    for library in LIBRARIES:
        if runs := sorted((r for r in results if r["library"] == library), key=lambda run: run["seed"]):
            training, process, memory = (
                median(r[key] for r in runs) for key in ("training", "process", "memory")
            )
            ratio = f"{training / median(ours):.2f}" if ours else ""
            updates = ", ".join(f"{count:,}" for count in sorted({run["updates"] for run in runs}))
            returns = ", ".join(f"{run['return']:.0f}" for run in runs)
            yield (
                algorithm,
                library,
                f"{training:.1f} s",
                ratio,
                f"{process:.1f} s",
                f"{memory:.0f} MB",
                updates,
                returns,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("algorithms", nargs="*", default=list(SEEDS), help=", ".join(SEEDS))
    parser.add_argument("--seeds", nargs="*", type=int, help="give none to only print the table")
    parser.add_argument("--only", nargs="+", choices=LIBRARIES, default=LIBRARIES)
    arguments = parser.parse_args()
    if set(arguments.algorithms) - set(SEEDS):
        parser.error(f"choose from {', '.join(SEEDS)}")
    for algorithm in arguments.algorithms:
        for seed in SEEDS[algorithm] if arguments.seeds is None else arguments.seeds:
            for library in arguments.only:
                remember("peers", measure(algorithm, library, seed))
    results = recall("peers", "algorithm", "library", "seed")
    print_table(
        [
            "Run",
            "Library",
            "Training",
            "Times ours",
            "Whole process",
            "Peak memory",
            "Updates",
            "Final returns",
        ],
        [row for name in SEEDS for row in table_rows(name, [r for r in results if r["algorithm"] == name])],
    )


if __name__ == "__main__":
    main()
