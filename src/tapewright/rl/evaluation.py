"""`evaluate`: score a saved policy on fresh episodes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from statistics import fmean, pstdev

from tapewright.errors import UsageError
from tapewright.rl.algorithms.lookup import AlgorithmLike
from tapewright.rl.common import derive_seed, log
from tapewright.rl.interaction.environments import scoring
from tapewright.rl.interaction.episodes import run_episodes, success_rate
from tapewright.rl.interaction.source import EnvLike
from tapewright.rl.loading import environments, load
from tapewright.rl.networks.custom import NetworkFunction
from tapewright.rl.request import require_spaces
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
    algorithm: AlgorithmLike | None = None,
) -> Evaluation:
    """Play whole episodes, seeded apart from any that training saw.

    A run that was trained with its own `env` or `network` needs it again, and so may its `algorithm`.
    """
    if episodes < 1:
        raise UsageError(f"the number of episodes must be at least 1, not {episodes}")
    record = RunFolder(run).record()
    with environments(record, env) as envs:
        policy = load(run, which=which, network=network, algorithm=algorithm)
        policy.seed(derive_seed(seed, "actions"))
        require_spaces(record, envs.first.single_observation_space, envs.first.single_action_space)
        vector = envs.vector(envs.most_at_once(min(episodes, MAX_ENVS), record.settings.get("num_envs", 1)))
        with scoring(vector, derive_seed(seed, "evaluation"), policy.observations) as stepper:
            played = run_episodes(stepper, partial(policy.choose, greedy=greedy), episodes, MAX_STEPS)
    returns, lengths = [episode.total for episode in played], [episode.length for episode in played]
    if cut := lengths.count(MAX_STEPS):
        log.warning("%d episodes had not ended after %d steps, and were cut there", cut, MAX_STEPS)
    rate = success_rate([episode.success for episode in played])
    return Evaluation(fmean(returns), pstdev(returns), returns, lengths, rate)
