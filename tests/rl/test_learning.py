"""Each algorithm finds the best actions and the known values of a probe environment."""

import numpy as np
import pytest
from rl import probes

from tapewright import rl
from tapewright.rl import training
from tapewright.rl.runs.folder import RunFolder

COMMON = {"gamma": probes.GAMMA, "hidden": 32, "eval_every": 0, "log_every": 10**6, "anneal": True}
ON_POLICY = {
    "steps": 10_000,
    "rollout_steps": 8,
    "num_envs": 8,
    "learning_rate": 0.02,
    "normalize_rewards": False,
}
OFF_POLICY = {"steps": 2_500, "batch_size": 32, "learning_starts": 500, "learning_rate": 0.005}
ROOMS = np.eye(2, dtype=np.float32)


@pytest.fixture
def trained(tmp_path, monkeypatch):
    """Trains through the public API, and returns the loaded policy and the agent itself."""
    agents, loop = [], training.Loop
    monkeypatch.setattr(
        training, "Loop", lambda plan, agent, *rest: agents.append(agent) or loop(plan, agent, *rest)
    )

    def train(algorithm, settings, continuous=False):
        rl.train(
            algorithm, probes.TwoRooms(continuous), out=tmp_path, settings=COMMON | settings, progress=False
        )
        policy = rl.load(tmp_path, which="latest")
        actions = [policy.act(room) for room in (0, 1)]
        if continuous:
            error = np.abs(actions - probes.BEST_CONTINUOUS) / (probes.BOUNDS.high - probes.BOUNDS.low)
            assert error.max() < 0.12
        else:
            assert actions == probes.BEST_DISCRETE
        return agents[0]

    return train


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("dqn", OFF_POLICY),
        ("dqn", OFF_POLICY | {"target_network": False, "dueling": False}),
        ("online-dqn", ON_POLICY | {"steps": 4_000, "num_envs": 4}),
    ],
)
def test_q_values(trained, algorithm, settings):
    agent = trained(algorithm, settings)
    assert agent.q(ROOMS).numpy() / (agent.reward_factor or 1) == pytest.approx(
        np.array([[0, 1], [0.5, -0.5]]), abs=0.03
    )


@pytest.mark.parametrize(
    ("algorithm", "continuous"), [("reinforce", False), ("reinforce", True), ("ppo", False), ("ppo", True)]
)
def test_state_values(trained, algorithm, continuous):
    settings = (
        ON_POLICY
        | {"normalize_observations": False}
        | ({"steps": 4_000, "learning_rate": 0.01} if algorithm == "ppo" else {})
    )
    agent = trained(algorithm, settings | {"initial_std": 0.3}, continuous)
    assert agent.model.value(ROOMS).numpy()[:, 0] == pytest.approx(probes.VALUES, abs=0.08)


def test_reinforce_needs_no_baseline(trained):
    agent = trained("reinforce", ON_POLICY | {"steps": 1_000, "baseline": False})
    assert [network.name for network in agent.networks.made] == ["policy"]


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("ddpg", {"action_noise": (0.3, 0.2)}),
        ("td3", {"action_noise": 0.3, "target_noise": 0.05}),
        ("sac", {"initial_temperature": 0.01}),
    ],
)
def test_critic_values(trained, algorithm, settings):
    agent = trained(algorithm, OFF_POLICY | {"tau": 0.05} | settings, continuous=True)
    best = np.float32([[0.5, -0.5], [-0.5, 0.5]])
    values = agent.critics.value(ROOMS, best).numpy() / agent.reward_factor
    assert values == pytest.approx(probes.VALUES, abs=0.08)


@pytest.mark.parametrize(("target_kl", "factor"), [(1e-12, 1.5**-3), (1e3, 1.5**3)])
def test_ppo_adapts_its_rate_to_how_far_the_policy_moves(tmp_path, target_kl, factor):
    settings = {"num_envs": 2, "rollout_steps": 32, "epochs": 2, "target_kl": target_kl, "eval_every": 0}
    rl.train("ppo", "CartPole-v1", steps=3 * 64, out=tmp_path, settings=settings, progress=False)
    assert RunFolder(tmp_path).load_checkpoint()["agent"]["attributes"]["rate_factor"] == pytest.approx(
        factor
    )
