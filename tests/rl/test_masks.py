"""Action masks. `Doors` raises an error at any illegal action."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from rl.agents import build, plan_of
from rl.problems import Doors
from rl.runs import OFF_POLICY, ON_POLICY

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.export import export
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.rollout import collect
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.networks.distributions import EpsilonGreedy

pytestmark = pytest.mark.usefixtures("without_xla")
MASKED = {"action_mask": True, "learning_rate": 0.01, "gamma": 0.5}
CLOCK = np.float32([0])


def train(out, algorithm="ppo", env=Doors, steps=2048):
    settings = MASKED | (OFF_POLICY if algorithm == "dqn" else ON_POLICY)
    return rl.train(algorithm, env, steps=steps, settings=settings, out=out, progress=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory, without_xla):
    return train(tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize(
    ("algorithm", "source"),
    [("reinforce", "info"), ("ppo", "observation"), ("dqn", "method"), ("online-dqn", "info")],
)
def test_each_algorithm_learns_the_best_legal_action(tmp_path, algorithm, source):
    env = partial(Doors, source)
    run = train(tmp_path, algorithm, env, steps=6144)
    assert rl.evaluate(run, 50, env=env).mean_return > 2.5  # chance has 1.5
    assert rl.evaluate(run, 50, env=env, greedy=False).mean_return > 1.5


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("source", ["info", "observation", "method"])
def test_each_step_has_the_mask_of_its_own_successor(mode, source):
    def vector():
        return SyncVectorEnv([partial(Doors, source)] * 2, autoreset_mode=mode)

    def act(observations, masks):
        return stepper.actions.random(2, rng, masks), []

    with (plan := plan_of("ppo", vector, settings=MASKED)).envs:
        stepper, rng = Stepper(plan.envs.first, 0), np.random.default_rng(0)
        twin = Doors(source)
        twin.reset(seed=0)
        rollout = collect(stepper, act, 12)
    for time in np.flatnonzero(rollout.valid[:, 0]):
        assert rollout.masks[time, 0].tolist() == twin.open.tolist()
        _, _, terminated, truncated, _ = twin.step(rollout.actions[time, 0, 0] + 1)
        assert terminated or rollout.successors()[1][time, 0].tolist() == twin.open.tolist()
        if terminated or truncated:
            twin.reset()


def test_a_target_is_the_value_of_the_best_legal_action():
    agent = build("dqn", Box(-1, 1, (2,)), Discrete(3), action_mask=True)
    batch = agent.example_batch(3, np.random.default_rng(0))._replace(next_masks=np.eye(3, dtype=bool))
    expected = batch.rewards + batch.discounts * np.diag(agent.target_q(batch.next_observations))
    assert agent.target(batch).numpy() == pytest.approx(expected)


def test_random_actions_are_even_among_the_legal_ones():
    rng, masks = np.random.default_rng(0), np.tile([True, False, True, False, True], (3000, 1))
    explored = EpsilonGreedy(1.0).sample(np.where(masks, 0.0, -1e9), rng)
    for actions in (explored, Actions(Discrete(5)).random(3000, rng, masks)):
        assert np.bincount(actions[:, 0]) / 3000 == pytest.approx([1 / 3, 0, 1 / 3, 0, 1 / 3], abs=0.03)


def test_act_obeys_a_mask_and_needs_one(run):
    policy, each = rl.load(run), np.eye(5, dtype=np.int8)
    assert [policy.act(CLOCK, mask=mask, greedy=False) for mask in each] == [1, 2, 3, 4, 5]
    assert policy.act_batch([CLOCK] * 5, mask=each).tolist() == [1, 2, 3, 4, 5]
    for mask, message in [
        (None, "needs one to act"),
        ([0] * 5, "no legal choice"),
        ([1, 1], "of 5 entries"),
        ([0, 2, 3, 4, 1], "1 for a legal choice"),
    ]:
        with pytest.raises(UsageError, match=message):
            policy.act(CLOCK, mask=mask)


@pytest.mark.parametrize("mask", [[0, 1, 0, 0, 1], (np.int8([0, 1]), np.int8([0, 0, 1]))])
def test_a_mask_for_several_dimensions_is_joined_or_apart(mask):
    policy = build("ppo", Box(0, 1, (1,)), MultiDiscrete([2, 3])).policy
    assert policy.act(CLOCK, mask=mask).tolist() == [1, 2]
    assert policy.act_batch([CLOCK] * 2, mask=[mask] * 2).tolist() == [[1, 2]] * 2


def test_an_observation_may_hold_a_mask_for_each_dimension():
    space = Dict(action_mask=Tuple([MultiBinary(2), MultiBinary(3)]))
    policy = build("ppo", space, MultiDiscrete([2, 3]), action_mask=True).policy
    assert policy.act({"action_mask": ([0, 1], [1, 0, 0])}).tolist() == [1, 0]
    batch = {"action_mask": (tf.constant([[1, 0]], tf.int8), tf.constant([[0, 0, 1]], tf.int8))}
    assert policy.graph(batch).numpy().tolist() == [[0, 2]]


def test_an_export_takes_the_mask(run):
    clocks, masks = np.zeros((5, 1), np.float32), np.eye(5, dtype=bool)
    model = tf.saved_model.load(str(export(run, env=Doors).path))
    lite = Interpreter(str(export(run, litert=True).path)).get_signature_runner()
    assert model(clocks, masks).numpy().tolist() == [1, 2, 3, 4, 5]
    assert lite(observation=clocks, action_mask=masks)["action"].tolist() == [1, 2, 3, 4, 5]


class Stuck(Doors):
    def _seen(self, is_over=False):
        return super()._seen(is_over=self.steps == 1)


@pytest.mark.parametrize(
    ("env", "message"),
    [("CartPole-v1", "gave no mask"), (partial(Doors, "none"), "gave no mask"), (Stuck, "no legal choice")],
)
def test_a_mask_that_is_missing_or_empty_is_named(tmp_path, env, message):
    with pytest.raises(UsageError, match=message):
        train(tmp_path / "run", env=env)
    assert not (tmp_path / "run").exists()
