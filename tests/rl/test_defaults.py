"""The general defaults follow from the spaces and from the first rollouts, and never from an id."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformReward
from rl import own_networks
from rl.agents import plan_of
from rl.runs import OFF_POLICY, ON_POLICY, outcome

from tapewright import rl
from tapewright.rl.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("without_xla")


@pytest.mark.parametrize(("algorithm", "env"), [("ppo", "Acrobot-v1"), ("sac", "Pendulum-v1")])
def test_the_general_preset_is_what_an_unknown_environment_gets(algorithm, env):
    general = plan_of(algorithm, env, preset="general").settings
    assert general == plan_of(algorithm, lambda: gymnasium.make(env)).settings
    assert general != plan_of(algorithm, env).settings


def test_the_spaces_choose():
    def general(algorithm, env):
        return plan_of(algorithm, env, preset="general").settings

    assert general("ppo", "Pendulum-v1").steps > general("ppo", "Acrobot-v1").steps
    assert general("dqn", "CartPole-v1").num_envs > general("dqn", "Acrobot-v1").num_envs
    assert general("dqn", "tapewright/SnakeEgo-v0").hidden > general("dqn", "Acrobot-v1").hidden
    assert general("dqn", "Acrobot-v1").normalize_observations
    assert not general("dqn", "FrozenLake-v1").normalize_observations


def test_the_zoo_preset_gets_none_of_them():
    ppo, dqn, ddpg = (
        plan_of(*pair, preset="zoo").settings
        for pair in (("ppo", "CartPole-v1"), ("dqn", "CartPole-v1"), ("ddpg", "Pendulum-v1"))
    )
    assert (ppo.activation, ppo.initializer) == ("tanh", "orthogonal")
    assert not any(each.normalize_observations or each.reward_size for each in (dqn, ddpg))


def test_a_network_of_the_users_is_given_the_observations_as_they_are():
    assert not plan_of("dqn", "Acrobot-v1", network=own_networks.eager_only).settings.normalize_observations
    assert plan_of("dqn", "tapewright/Snake-v0").observations.shape == (17, 17, 3)
    assert plan_of("dqn", "tapewright/Snake-v0", network=own_networks.eager_only).observations.shape == (
        9,
        9,
        2,
    )


def test_a_setting_that_is_given_is_meant_exactly():
    def adaptive(**settings):
        planned = plan_of("dqn", "Acrobot-v1", settings=settings).settings
        return bool(planned.eval_share), bool(planned.reward_size)

    assert adaptive() == (True, True)
    assert adaptive(eval_every=100) == (False, True)
    assert adaptive(reward_scale=2) == (True, False)


def paying(reward):
    return lambda: TransformReward(gymnasium.make("CartPole-v1"), reward)


def train(algorithm, env, out, settings, steps, **options):
    return rl.train(algorithm, env, out=out, settings=settings, steps=steps, progress=False, **options)


def reward_factor(run):
    return RunFolder(run).load_checkpoint()["agent"]["attributes"]["reward_factor"]


def test_the_unit_of_the_rewards_changes_nothing(tmp_path):
    small, large = (
        train("dqn", paying(lambda reward, unit=unit: reward * unit), tmp_path / str(unit), OFF_POLICY, 384)
        for unit in (2.0**-12, 2.0**12)
    )
    assert outcome(small)[0] == outcome(large)[0]
    assert reward_factor(small) == 2.0**12
    tuned = train("dqn", paying(lambda _: 1.0), tmp_path / "tuned", OFF_POLICY, 256, init_from=large)
    assert reward_factor(tuned) == 2.0**-12  # since the values that it begins with are in that unit


def test_only_a_far_larger_reward_changes_their_scale_again(tmp_path):
    later, factors = [0.01], []

    def raise_the_pay(status):
        later[0] = {256: 0.4, 512: 100.0}.get(status.step, later[0])

    for steps in (512, 768):
        env, options = paying(lambda _: later[0]), {"callbacks": [raise_the_pay]}
        later[0] = 0.01
        factors.append(reward_factor(train("dqn", env, tmp_path / str(steps), OFF_POLICY, steps, **options)))
    assert factors == pytest.approx([100, 0.5])


def test_evaluations_keep_to_their_share_also_across_a_resume(tmp_path):
    settings = ON_POLICY | {"eval_every": 128, "eval_share": 0.25, "anneal": False}
    whole = train("ppo", "Pendulum-v1", tmp_path / "whole", settings, 1024)
    for steps in (640, 1024):
        parts = train("ppo", "Pendulum-v1", tmp_path / "parts", settings, steps, resume=True)
    scored = [row["step"] for row in RunFolder(whole).metrics() if row["eval_return"] is not None]
    assert np.diff(scored).tolist() == [512, 384]  # each plays 100 steps, and the last is owed to the end
    assert outcome(parts) == outcome(whole)
