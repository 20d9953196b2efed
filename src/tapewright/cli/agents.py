"""`tapewright train`, `eval` and `play`."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from tapewright import rl
from tapewright.cli.options import ANY_PATH, count_option, together
from tapewright.cli.preparation import prepare_agents
from tapewright.errors import UsageError


def _read_assignments(_context: object, _option: object, assignments: tuple[str, ...]) -> dict[str, str]:
    for assignment in assignments:
        if "=" not in assignment:
            raise UsageError(f"expected KEY=VALUE, not {assignment!r}")
    return {key.strip(): value for key, _, value in (each.partition("=") for each in assignments)}


_network = click.option(
    "--network", metavar="FILE.py:FUNCTION", help="Your own Keras models. A run made with it needs it again."
)
what_to_train = together(
    click.argument("algorithm"),
    click.argument("env"),
    click.option("--steps", type=int, metavar="N", help="Train this long, with no early stop."),
    click.option("--preset", metavar="NAME", help="Named settings, such as zoo."),
    click.option(
        *("--set", "settings"),
        multiple=True,
        callback=_read_assignments,
        metavar="KEY=VALUE",
        help="Change a setting. Repeatable.",
    ),
    _network,
    click.option("--eval-env", metavar="ENV", help="Score on another environment."),
    click.option("--init-from", metavar="DIR", help="Begin with the weights of another run."),
    click.option(
        *("--callback", "callbacks"),
        multiple=True,
        metavar="FILE.py:FUNCTION",
        help="Call it at every row of metrics. Repeatable.",
    ),
)
which_policy = together(
    click.argument("run", type=ANY_PATH, metavar="DIR"),
    click.option(
        *("--latest", "which"),
        is_flag=True,
        callback=lambda _context, _option, latest: "latest" if latest else "best",
        help="Use the latest policy, not the best.",
    ),
    click.option("--env", metavar="ENV", help="The run's environment, if it is your own, or another."),
    click.option("--algorithm", metavar="FILE.py:CLASS", help="The run's, if it builds a policy of its own."),
    _network,
)
_how_to_play = together(
    count_option("--seed", "Chooses the episodes.", default=0, least=0),
    click.option("--stochastic", is_flag=True, help="Sample actions, as training does."),
)


@click.command()
@what_to_train
@click.option("--seed", type=int, metavar="N", help="0 by default.")
@click.option("--out", type=ANY_PATH, metavar="DIR", help="By default a new folder in runs/.")
@click.option("--resume", is_flag=True, help="Carry on the run in --out. With more --steps, train on.")
def train(**options: Any) -> int:
    """Train an agent, after proving that its gradients flow.

    ALGORITHM is reinforce, dqn, online-dqn, ddpg, td3, ppo or sac, or FILE.py:CLASS. ENV is a Gymnasium id,
    FILE.py:FUNCTION or MODULE:ID.
    """
    prepare_agents()
    from tapewright.rl.runs.folder import RunFolder
    from tapewright.testing import GradientError

    try:
        run = rl.train(**options)
    except GradientError as error:
        print(error, file=sys.stderr)
        return 1
    result = RunFolder(run).result()
    print(f"trained for {result['steps']:,} steps in {result['seconds']:.1f} s{_best(result)}: {run}")
    return 0


def _best(result: dict[str, Any]) -> str:
    """Nothing for a run of format 1, whose figure is not from fresh episodes."""
    mean, spread = result.get("best_return"), result.get("best_return_std")
    if mean is None or spread is None:
        return ""
    cut = f" ({result['episodes_cut']} cut short)" if result.get("episodes_cut") else ""
    return f", best return {mean:.4g} +/- {spread:.3g} on {result.get('episodes_scored')} fresh episodes{cut}"


@click.command("eval")
@which_policy
@count_option("--episodes", "How many to play.", default=100)
@click.option("--format", type=click.Choice(["text", "json"]), default="text", help="How to print the score.")
@_how_to_play
def evaluate(episodes: int, format: str, stochastic: bool, **options: Any) -> None:
    """Score a trained agent on fresh episodes."""
    import json

    prepare_agents()
    score = rl.evaluate(episodes=episodes, greedy=not stochastic, **options)
    if format == "json":
        print(json.dumps(vars(score)))
        return
    success = "" if score.success_rate is None else f", {score.success_rate:.0%} succeeded"
    print(
        f"mean return {score.mean_return:.2f} +/- {score.std_return:.2f} over {episodes} episodes "
        f"(from {min(score.returns):.2f} to {max(score.returns):.2f}), "
        f"mean length {sum(score.lengths) / episodes:.1f}{success}"
    )


@click.command()
@which_policy
@click.option("--record", type=ANY_PATH, metavar="FILE", help="Write a GIF; open no window.")
@count_option("--episodes", "How many to play.", default=1)
@count_option("--max-steps", "Cut each episode here.")
@_how_to_play
def play(record: Path | None, max_steps: int | None, stochastic: bool, **options: Any) -> None:
    """Watch a trained agent, or record it as a GIF."""
    prepare_agents()
    if record is not None:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame looks for a display, and complains
    if max_steps is not None:
        options["max_steps"] = max_steps
    for total in rl.play(record=record, greedy=not stochastic, **options):
        print(f"return {total:.2f}")
