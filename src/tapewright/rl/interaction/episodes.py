"""Plays whole episodes, to score a policy."""

from __future__ import annotations

from collections.abc import Callable

from tapewright.rl.common import Array
from tapewright.rl.interaction.stepper import Episode, Stepper

Choose = Callable[[Array, Array], Array]
"""From observations and masks to actions."""


def success_rate(successes: list[bool | None]) -> float | None:
    """None for an environment that never says."""
    return None if set(successes) <= {None} else sum(map(bool, successes)) / len(successes)


def play_out(stepper: Stepper, choose: Choose, limit: int) -> None:
    """Take the episodes in progress to their ends, or on for `limit` steps."""
    playing = stepper.lengths > 0
    for _ in range(limit):
        if not playing.any():
            break
        playing &= ~stepper.step(choose(stepper.observation, stepper.mask)).ended


def run_episodes(stepper: Stepper, choose: Choose, count: int, limit: int) -> list[Episode]:
    """`count` episodes, each cut after `limit` steps.

    Each environment plays one episode in a round. Taking the first episodes to end would favour short ones.
    """
    episodes: list[Episode] = []
    while (wanted := min(count - len(episodes), stepper.env.num_envs)) > 0:
        if episodes:
            stepper.reset(None)
        played: dict[int, Episode] = {}
        for _ in range(limit):
            for episode in stepper.step(choose(stepper.observation, stepper.mask)).episodes:
                if episode.env < wanted:
                    played.setdefault(episode.env, episode)
            if len(played) == wanted:
                break
        episodes += [played.get(env) or stepper.finish(env, {}) for env in range(wanted)]
    return episodes
