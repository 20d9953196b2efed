"""Masked agents on Gymnasium's Taxi, and what workers gain on a slow environment.

Run it with nothing else busy.

python benchmarks/own_problems.py [taxi] [workers]
"""

import sys
import tempfile
import time

import gymnasium
import numpy as np

from tapewright import rl


class Strict(gymnasium.Wrapper):
    """Raises an error at an illegal action."""

    def step(self, action):
        taxi = self.unwrapped
        assert taxi.action_mask(taxi.s)[action]
        return super().step(action)


class Slow(gymnasium.Wrapper):
    def step(self, action):
        time.sleep(0.005)
        return super().step(action)


def strict_taxi():
    return Strict(gymnasium.make("Taxi-v4"))


def train(algorithm, env, **options):
    return rl.train(algorithm, env, out=tempfile.mkdtemp(), progress=False, **options)


def taxi():
    """By a function, so that no preset applies."""
    for algorithm in ("ppo", "dqn"):
        for seed in range(3):
            began = time.monotonic()
            run = train(algorithm, strict_taxi, seed=seed, settings={"action_mask": True})
            seconds, score = time.monotonic() - began, rl.evaluate(run, 1000, env=strict_taxi).mean_return
            print(f"{algorithm}, seed {seed}: {score:.2f} after {seconds:.0f} s", flush=True)


def workers():
    """From the first row to the last, which leaves out starting and compiling."""
    for algorithm in ("ppo", "dqn"):
        for count in (0, 1, 4):
            rows = []
            train(
                algorithm,
                lambda: Slow(gymnasium.make("CartPole-v1")),
                steps=6144,
                settings={"workers": count, "eval_every": 0, "eval_episodes": 1, "log_every": 2048},
                callbacks=[lambda status, rows=rows: rows.append((status.step, time.monotonic()))],
            )
            steps, seconds = np.subtract(rows[-1], rows[0])
            print(f"{algorithm}, {count} workers: {steps / seconds:.0f} steps a second", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        for name in sys.argv[1:] or ("taxi", "workers"):
            {"taxi": taxi, "workers": workers}[name]()
