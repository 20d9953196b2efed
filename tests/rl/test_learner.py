"""Fused and background updates, held against plain ones."""

from unittest import mock

import gymnasium
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box
from rl.agents import build

from tapewright.rl.common import NotFiniteError
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.learning import background

VECTOR, TORQUE = Box(-1, 1, (3,)), Box(-2, 2, (2,))
ROWS = np.arange(32).reshape(4, 8)


def agent_and_reader(algorithm, space=VECTOR, **settings):
    keras.utils.set_random_seed(0)
    agent = build(algorithm, space, TORQUE, **settings)
    batch = agent.example_batch(ROWS.size, np.random.default_rng(0))
    return agent, lambda rows: type(batch)(*(column[rows] for column in batch))


def kernels(agent):
    return [network.weights[0].numpy() for network in agent.networks.made]


@pytest.mark.parametrize("algorithm", ["td3", "ppo"])
def test_fused_updates_equal_plain_ones(algorithm):
    weights = []
    for fused in (True, False):
        agent, read = agent_and_reader(algorithm)
        start = kernels(agent)
        assert agent.learner.fused
        agent.learner.fused = fused
        agent.learner.update(read, ROWS, 0.01)
        assert all((after != before).any() for before, after in zip(start, kernels(agent), strict=True))
        weights.append([weight.numpy() for network in agent.networks.made for weight in network.weights])
    for fused, plain in zip(*weights, strict=True):
        assert fused == pytest.approx(plain, abs=1e-4)


def test_the_figures_are_those_of_the_latest_update_from_one_trace():
    agent, read = agent_and_reader("ddpg")
    agent.prove()
    critic, batch, traces = agent.objectives[0], tf.nest.map_structure(tf.constant, read(ROWS[-1])), []
    with tf.GradientTape() as tape:
        loss = critic.loss(batch)
    norm = tf.linalg.global_norm(tape.gradient(loss, critic.variables[-2:]))
    critic.loss = lambda batch: traces.append(batch) or agent.critic_loss(batch)
    agent.objectives[1].then = None
    agent.learner.update(read, ROWS, 0.0)
    figures = agent.learner.figures()
    assert [figures["loss/critic"], figures["gradient_norm/critic/output"]] == pytest.approx(
        [loss, norm], rel=1e-4
    )
    assert len(traces) == 1


@pytest.mark.parametrize(
    "options", [{}, {"space": Box(0, 255, (36, 36, 1), np.uint8), "convolutions": [[2, 8, 8]]}]
)
def test_acting_beside_a_round_uses_the_weights_from_just_before_it(options):
    (queued, read), (plain, _) = agent_and_reader("ddpg", **options), agent_and_reader("ddpg", **options)
    observations, forward = read(ROWS[0]).observations, queued.policy.forward
    for _ in range(5):
        with queued.learner.beside_acting():
            queued.learner.update(read, ROWS, 0.01)
            assert forward(observations)[0] == pytest.approx(plain.actor(observations).numpy(), abs=1e-5)
        plain.learner.update(read, ROWS, 0.01)
    assert queued.learner.figures() == plain.learner.figures()


@pytest.mark.parametrize("while_acting", [False, True])
def test_a_rollout_is_learned_at_once_or_beside_the_next(while_acting):
    stepper = Stepper(gymnasium.make_vec("Pendulum-v1", 2), 0)
    spaces = stepper.env.single_observation_space, stepper.env.single_action_space
    settings = {"num_envs": 2, "rollout_steps": 8, "epochs": 1, "normalize_observations": False}
    agent = build("ppo", *spaces, learn_while_acting=while_acting, **settings)
    stds, updates = [], []
    with mock.patch.object(agent, "learn", wraps=agent.learn) as learn:
        for _ in range(5):
            agent.advance(stepper)
            stds.append(agent.policy.network.weights[-1].numpy().item())
            updates.append(agent.learner.updates)
    acted_with = [call.args[0].outputs[0][-1, -1, -1] for call in learn.call_args_list]
    assert updates == ([1, 1, 2, 3, 4] if while_acting else [1, 2, 3, 4, 5])
    assert acted_with[1:] == stds[: len(acted_with) - 1]  # those from before its round, either way


def test_whatever_touches_a_network_waits_for_the_round_in_the_background():
    def followed(agent):
        agent.target_actor.follow(agent.actor)
        return agent.target_actor(observations)

    (queued, read), (plain, _) = agent_and_reader("ddpg"), agent_and_reader("ddpg")
    observations, rows = read(ROWS[0]).observations, np.tile(ROWS, (500, 1))
    for use in (
        lambda agent: agent.actor(observations),
        lambda agent: agent.policy.forward(observations)[0],
        lambda agent: agent.actor.weights[0].numpy(),
        followed,
    ):
        plain.learner.update(read, rows, 1e-4)
        with queued.learner.beside_acting():
            queued.learner.update(read, rows, 1e-4)
        assert np.array_equal(use(queued), use(plain))


def test_a_value_network_learns_at_its_own_rate():
    agent, read = agent_and_reader("ppo", value_rate_factor=3, adam_epsilon=1e-12)
    before = kernels(agent)
    agent.learner.update(read, ROWS[:1], 0.01)
    moved = [np.abs(now - then).max() for now, then in zip(kernels(agent), before, strict=True)]
    assert moved == pytest.approx([0.01, 0.03], rel=1e-3)  # Adam's first step is as long as its rate


def test_a_nan_in_a_value_network_that_learns_apart_is_reported():
    agent, read = agent_and_reader("ppo")
    agent.learner.update(lambda rows: read(rows)._replace(returns=read(rows).returns * np.nan), ROWS, 0.01)
    with pytest.raises(NotFiniteError, match="loss/value became NaN"):
        agent.learner.figures()


def test_a_failure_in_the_background_does_not_reach_the_next_run():
    values = tf.constant([1.0, np.nan])
    failed = background.enqueue(lambda: tf.debugging.check_numerics(values, "spoilt"))
    with pytest.raises(tf.errors.InvalidArgumentError, match="spoilt"):
        failed.numpy()
    background.drain()
    assert background.enqueue(lambda: values[0] + 1).numpy() == 2


def test_the_callers_operations_stay_synchronous():
    assert not background.enqueue(tf.config.experimental.get_synchronous_execution)
    assert tf.config.experimental.get_synchronous_execution()
