"""Our vector of environments, held against Gymnasium's."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TransformObservation

import tapewright.rl.envs  # noqa: F401
from tapewright.rl.interaction.serial import SerialEnvs


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "Blackjack-v1", "tapewright/Car-v0"])
def test_it_steps_as_gymnasiums_does(name):
    makers = [lambda: gymnasium.make(name, max_episode_steps=15)] * 3
    ours, theirs = SerialEnvs(makers), SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)
    assert data_equivalence(ours.reset(seed=0), theirs.reset(seed=0), exact=True)
    theirs.action_space.seed(0)
    for _ in range(50):
        actions = theirs.action_space.sample()
        assert data_equivalence(ours.step(actions), theirs.step(actions), exact=True)


def test_an_observation_of_the_wrong_shape_is_refused():
    envs = SerialEnvs([lambda: TransformObservation(gymnasium.make("CartPole-v1"), lambda x: x, None)] * 2)
    envs.reset(seed=0)
    for env in envs.envs:
        env.func = lambda observation: observation[:2]
    with pytest.raises(ValueError, match="shape"):
        envs.step(np.zeros(2, int))
