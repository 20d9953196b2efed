"""`evaluate`: score a saved policy on fresh episodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from statistics import fmean, pstdev

from tapewright.errors import UsageError
from tapewright.rl.common import derive_seed, log
from tapewright.rl.interaction.environments import scoring
from tapewright.rl.interaction.episodes import run_episodes
from tapewright.rl.interaction.source import EnvLike
from tapewright.rl.loading import environments, load
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.plan import require_spaces
from tapewright.rl.runs.folder import PathLike, RunFolder, Which

MAX_STEPS = 30_000
"""Where an episode is cut that its environment would never end. Atari's own limit is 27,000."""
MAX_ENVS = 25


@dataclass(frozen=True)
class Evaluation:
    mean_return: float
    std_return: float
    returns: list[float]
    lengths: list[int]
    success_rate: float | None
    """The share of episodes that ended with `info["is_success"]`, where the environment gives it."""


def evaluate(
    run: PathLike,
    episodes: int = 100,
    *,
    seed: int = 0,
    greedy: bool = True,
    which: Which = "best",
    env: EnvLike | None = None,
    network: NetworkFunction | str | None = None,
) -> Evaluation:
    """Play whole episodes, seeded apart from any that training saw.

    A run that was trained with its own `env` or `network` needs it again.
    """
    if episodes < 1:
        raise UsageError(f"the number of episodes must be at least 1, not {episodes}")
    record = RunFolder(run).record()
    with environments(record, env) as envs:
        policy = load(run, which=which, network=network)
        policy.seed(derive_seed(seed, "actions"))
        require_spaces(record, envs.first.single_observation_space, envs.first.single_action_space)
        is_alone = episodes == 1 or envs.must_share(record.settings.get("num_envs", 1))
        if (envs.own_size or not is_alone) and (reason := envs.why_alone()):
            if envs.own_size:
                raise UsageError(f"the vector's environments cannot be scored at once, since {reason}")
            is_alone = True
        vector = envs.vector(1 if is_alone else min(episodes, MAX_ENVS))
        with scoring(vector, derive_seed(seed, "evaluation")) as stepper:
            played = run_episodes(stepper, partial(policy.choose, greedy=greedy), episodes, MAX_STEPS)
    returns, lengths = [episode.total for episode in played], [episode.length for episode in played]
    if cut := lengths.count(MAX_STEPS):
        log.warning("%d episodes had not ended after %d steps, and were cut there", cut, MAX_STEPS)
    successes = [episode.success for episode in played]
    rate = None if set(successes) == {None} else fmean(map(bool, successes))
    return Evaluation(fmean(returns), pstdev(returns), returns, lengths, rate)
