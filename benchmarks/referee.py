"""The one judge of time to score, whichever library trains. It needs only Gymnasium and NumPy.

The clock runs from the launch of the process, and stands still while the referee plays.
"""

import json
import os
import time
from itertools import count

import gymnasium
import numpy as np

SPACING = 0.05
"""The policy is tried whenever the clock has run on by this share."""
EPISODES = 100
SCREENS = (4, 16)
"""Shorter trials before that one. They only save the benchmark's own time."""
MARGIN = 0.1
"""By which a screen may miss the goal, as a share of it."""


class Player:
    """No episode is ever played twice."""

    def __init__(self, env_id):
        self._id, self._seeds, self._envs = env_id, count(10**6), []

    def mean_return(self, act, episodes):
        """`act` gives greedy actions for an array of observations."""
        self._envs += [gymnasium.make(self._id) for _ in range(episodes - len(self._envs))]
        observations = np.array([env.reset(seed=next(self._seeds))[0] for env in self._envs[:episodes]])
        playing, total = set(range(episodes)), 0.0
        while playing:
            actions = act(observations)  # for all of them, since JAX would compile for each size
            for index in sorted(playing):
                observations[index], reward, terminated, truncated, _ = self._envs[index].step(actions[index])
                total += float(reward)
                playing -= {index} if terminated or truncated else set()
        return total / episodes


class Referee:
    def __init__(self):
        """`time_to_score.py` gives the trial in the environment. The process ends with its verdict."""
        self.trial = json.loads(os.environ["TRIAL"])
        self._start, self._due = self.trial["launched"], 0.0
        self._play = Player(self.trial["env"]).mean_return

    @property
    def is_due(self):
        return time.time() - self._start >= min(self._due, self.trial["limit"])

    def judge(self, act, steps):
        paused, goal, limit = time.time(), self.trial["goal"], self.trial["limit"]
        seconds = paused - self._start
        if seconds >= limit:
            self._end(seconds=limit, steps=steps, score=None)
        is_near = all(self._play(act, episodes) >= goal - MARGIN * abs(goal) for episodes in SCREENS)
        if is_near and (score := self._play(act, EPISODES)) >= goal:
            self._end(seconds=seconds, steps=steps, score=score)
        self._due = seconds * (1 + SPACING)
        self._start += time.time() - paused

    @staticmethod
    def _end(**verdict):
        print(json.dumps(verdict), flush=True)
        os._exit(0)


_referee = Referee() if "TRIAL" in os.environ else None


def of_tapewright(status):
    """For `tapewright train --callback`."""
    if _referee.is_due:
        _referee.judge(status.policy.act_batch, status.step)
