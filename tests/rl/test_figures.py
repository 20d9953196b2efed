"""The figures in the metrics, and the sentences that they draw."""

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Discrete
from rl.agents import build
from rl.problems import Doors
from rl.runs import OFF_POLICY, ON_POLICY

from tapewright import rl
from tapewright.rl.runs.folder import RunFolder
from tapewright.rl.symptoms import Symptoms

pytestmark = pytest.mark.usefixtures("without_xla")
VECTOR = Box(-1, 1, (3,))
UNSTEADY = {
    "layer_norm": False,
    "target_network": False,
    "hidden": "64,64",
    "learning_rate": 0.003,
    "updates": 32,
    "n_step": 1,
    "gamma": 0.95,
}


def test_ppo_reports_how_far_the_policy_has_moved():
    agent = build("ppo", VECTOR, Discrete(2))
    old, new = np.log(np.float32([[0.5, 0.5]] * 2)), np.log(np.float32([[0.8, 0.2], [0.55, 0.45]]))
    batch = agent.example_batch(2, np.random.default_rng(0))._replace(
        outputs=old, actions=np.int32([[0], [0]])
    )
    tf.function(lambda: agent.policy_loss(tf.constant(new), batch), autograph=False)()
    kl = (0.6 - np.log(1.6) + 0.1 - np.log(1.1)) / 2
    assert agent.figures.state() == pytest.approx(
        {"entropy": 0.59427, "kl": kl, "clip_fraction": 0.5}, abs=1e-4
    )


def test_dqn_reports_its_values_and_errors():
    agent = build("dqn", VECTOR, Discrete(2))
    batch = agent.example_batch(4, np.random.default_rng(0))._replace(discounts=np.zeros(4, np.float32))
    values = agent.q(batch.observations).numpy()[range(4), batch.actions[:, 0]]
    agent.loss(batch)
    expected = {"mean_q": values.mean(), "td_error": np.abs(batch.rewards - values).mean()}
    assert agent.figures.state() == pytest.approx(expected)


def test_a_run_that_learns_has_its_figures_and_no_sentence(tmp_path, caplog):
    settings = ON_POLICY | {"action_mask": True, "learning_rate": 0.01, "gamma": 0.9}
    last = RunFolder(rl.train("ppo", Doors, steps=4096, settings=settings, out=tmp_path)).metrics()[-1]
    assert min(last["success_rate"], last["eval_success_rate"]) > 0.8
    assert 0.2 < last["explained_variance"] <= 1
    assert "by step" not in caplog.text


class Lottery(gymnasium.Env):
    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.np_random.normal(), True, False, {}


@pytest.mark.parametrize(
    ("algorithm", "env", "settings", "sentence"),
    [
        ("ppo", "CartPole-v1", ON_POLICY | {"learning_rate": 1}, "entropy has collapsed"),
        ("ppo", Lottery, ON_POLICY, "explains nothing"),
        (
            "ddpg",
            "Pendulum-v1",
            OFF_POLICY | {"learning_rate": 1, "saturation_weight": 0},
            "try saturation_weight=1",
        ),
        ("dqn", "CartPole-v1", OFF_POLICY | UNSTEADY, "try target_network=true"),
    ],
)
def test_a_run_that_fails_says_so_once(tmp_path, caplog, algorithm, env, settings, sentence):
    rl.train(algorithm, env, steps=2560, settings=settings, out=tmp_path, progress=False)
    assert caplog.text.count(sentence) == 1


@pytest.mark.parametrize(
    ("first", "later", "is_pretrained", "is_told"),
    [
        (20, {"mean_return": 10}, False, True),
        (20, {"mean_return": 500}, False, False),
        (20, {"mean_return": 20, "success_rate": 1}, False, False),
        (500, {"mean_return": 500}, True, False),
        (500, {"mean_return": 10}, True, True),
    ],
)
def test_low_entropy_counts_only_in_a_run_that_gets_nowhere(caplog, first, later, is_pretrained, is_told):
    agent = build("ppo", VECTOR, Discrete(2))
    agent.is_pretrained = is_pretrained
    symptoms = Symptoms(agent, [{"mean_return": first}])
    for _ in range(10):
        symptoms.note({"updates": 1, "entropy": 0.001} | later)
    assert ("entropy_weight=0.01" in caplog.text) == is_told


def test_a_steady_rise_is_not_taken_for_noise(caplog):
    symptoms = Symptoms(build("ppo", VECTOR, Discrete(2)), [])
    for mean_return in np.linspace(0.5, 1, 10):
        symptoms.note({"updates": 1, "explained_variance": 0, "mean_return": mean_return})
    assert caplog.text == ""
