"""What each ingredient of the off-policy defaults is worth: time to score with one of them changed.

The variants of a seed run in turns, so that a machine whose speed drifts favours none.
"""

from statistics import median

from results import print_table
from time_to_score import ROWS, measure

SEEDS, LIMIT = range(5), 20
TASKS = ("dqn-cartpole", "sac-pendulum")
VARIANTS = {
    "The defaults": ("", ""),
    "One-step returns": ("n_step=1", "n_step=1"),
    "LayerNorm off for `dqn`, on for `sac`": ("layer_norm=false", "layer_norm=true"),
    "A quarter of the updates, four times as large": ("updates=8 batch_size=512",) * 2,
    "No target network, with LayerNorm": ("target_network=false", "tau=1 layer_norm=true"),
}


def cell(runs):
    failures = sum(run["score"] is None for run in runs)
    return f"{median(run['seconds'] for run in runs):.1f} s" + f", {failures} failed" * bool(failures)


def column(index, task):
    row, variants = ROWS[task]._replace(limit=LIMIT), [each[index].split() for each in VARIANTS.values()]
    by_seed = [[measure(row, "tapewright", seed, settings) for settings in variants] for seed in SEEDS]
    return [cell(runs) for runs in zip(*by_seed, strict=True)]


if __name__ == "__main__":
    headings = [f"`{ROWS[task].algorithm} {ROWS[task].env}`" for task in TASKS]
    columns = [column(index, task) for index, task in enumerate(TASKS)]
    print_table(["Variant", *headings], zip(VARIANTS, *columns, strict=True))
