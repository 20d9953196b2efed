"""A deterministic actor does not stick at an action bound."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box
from rl.agents import build

from tapewright import rl

BEST = [-0.5, 0.5]
HALVES = np.full((2, 40, 40), 90, np.uint8)
HALVES[0, :20] = HALVES[1, 20:] = 220
READINGS = np.float32([[90, 220, 150], [220, 90, 150]])


class Steering(gym.Env):
    """Shows one of two sights, each of which has its own best action."""

    def __init__(self, sights):
        self.sights = sights
        self.observation_space = Box(0, 255, sights.shape[1:], sights.dtype)
        self.action_space = Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.integers(2)
        return self.sights[self.shown], {}

    def step(self, action):
        return self.sights[self.shown], -abs(float(action[0]) - BEST[self.shown]), True, False, {}


@pytest.mark.parametrize(
    ("algorithm", "sights"), [("td3", HALVES), ("ddpg", READINGS)], ids=["image", "vector"]
)
def test_the_defaults_learn_to_steer(tmp_path, algorithm, sights):
    run = rl.train(algorithm, lambda: Steering(sights), steps=1_600, out=tmp_path, progress=False)
    policy = rl.load(run, which="latest")
    assert [policy.act(sight)[0] for sight in sights] == pytest.approx(BEST, abs=0.2)


@pytest.mark.parametrize(("weight", "slope"), [(0.0, 0.0), (1.0, 95.0)])
def test_only_the_penalty_reaches_a_saturated_actor(weight, slope):
    agent = build("ddpg", Box(-1, 1, (3,)), Box(-1, 1, (1,)), saturation_weight=weight)
    bias = agent.actor.stages[-1].bias
    bias.assign([50.0])
    with tf.GradientTape() as tape:
        loss = agent.actor_loss(agent.example_batch(8, np.random.default_rng(0)))
    assert tape.gradient(loss, bias).numpy() == pytest.approx([slope], rel=0.05)
