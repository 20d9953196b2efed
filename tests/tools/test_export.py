import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.export import Case, check, export
from tapewright.rl.policy import Policy

SENSORS = spaces.Box(100, 200, (3,), np.float64)
CONTROLS = spaces.Box(np.float32([2, -300]), np.float32([3, 100]))


class Noise(gym.Env):
    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


def untrained(out, algorithm, env, **settings):
    """Exporting needs a run, not a good one, so this ends before the first update and is scored briefly."""
    settings |= {"eval_every": 0, "eval_max_steps": 4}
    return rl.train(algorithm, env, steps=64, out=out, settings=settings, progress=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return untrained(out, "ddpg", Noise(SENSORS, CONTROLS), normalize_observations=True)


def test_both_formats_act_like_the_agent_without_tapewright(run):
    saved_model, litert = (export(run, litert=litert).path for litert in (False, True))
    observations = np.random.default_rng(0).uniform(100, 200, (5, 3)).tolist()
    program = f"""
import sys, json
sys.modules["tapewright"] = sys.modules["gymnasium"] = None
import numpy as np, tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
batch = np.array({observations})
model = tf.saved_model.load({str(saved_model)!r})
lite = Interpreter({str(litert)!r}).get_signature_runner()
served = model.signatures["serving_default"](observation=tf.constant(batch))
print(json.dumps(np.array([model(batch), served["action"], lite(observation=batch)["action"]]).tolist()))
"""
    output = subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True).stdout
    expected = np.array(list(map(rl.load(run).act, observations)))
    assert np.ptp(expected[:, 1]) > 0.05
    for actions in json.loads(output):
        np.testing.assert_allclose(actions, expected, atol=1e-3)


def test_dict_observations_become_named_inputs(tmp_path):
    observations = spaces.Dict({"Goal cell": spaces.Discrete(5, start=2), "sensors": spaces.Box(-9, 9, (3,))})
    env = Noise(observations, spaces.Discrete(4, start=-1))
    run = untrained(tmp_path, "dqn", env)
    path, checked = export(run, litert=True, env=env)
    [signature] = Interpreter(str(path)).get_signature_list().values()
    assert signature == {"inputs": ["observation_goal_cell", "observation_sensors"], "outputs": ["action"]}
    assert checked == 256


def test_a_convolutional_policy_takes_bytes(tmp_path):
    run = untrained(tmp_path, "dqn", "tapewright/Snake-v0", num_envs=4)
    boards, _ = gym.make_vec("tapewright/Snake-v0", 20).reset(seed=0)
    model = tf.saved_model.load(str(export(run).path))
    assert model(boards).numpy().tolist() == list(map(rl.load(run).act, boards))


def test_an_export_that_acts_otherwise_is_not_kept(run, tmp_path, monkeypatch):
    graph = Policy.graph
    monkeypatch.setattr(Policy, "graph", lambda self, observations: graph(self, observations) + 0.001)
    with pytest.raises(UsageError, match="where the agent gives"):
        export(run, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_only_its_own_earlier_export_is_replaced(run, tmp_path):
    (stale := run / "saved_model" / "stale").mkdir(parents=True)
    export(run)
    assert not stale.exists()
    with pytest.raises(UsageError, match="already exists"):
        export(run, tmp_path)


def test_another_discrete_action_passes_only_in_a_tie(tmp_path):
    policy = rl.load(untrained(tmp_path, "dqn", "CartPole-v1"))
    observation = np.zeros(4, np.float32)

    def the_other_action(batch):
        return np.array([1 - policy.act(observation)])

    with pytest.raises(UsageError, match="where the agent gives"):
        check(policy, the_other_action, [Case(observation)])
    policy.set_weights([np.zeros(variable.shape, np.float32) for variable in policy.variables])
    check(policy, the_other_action, [Case(observation)])


ONE, SCALAR = spaces.Box(-9, 9, (1,)), spaces.Box(-9, 9, ())
SMALL = {
    "one": ONE,
    "scalar": SCALAR,
    "discrete": spaces.Discrete(5),
    "dict": spaces.Dict(a=ONE, b=SCALAR, c=spaces.Discrete(5)),
}


@pytest.mark.parametrize("actions", [spaces.Discrete(3), spaces.Box(-2, 2, (1,))], ids=["choice", "box"])
@pytest.mark.parametrize("space", SMALL.values(), ids=SMALL)
def test_single_numbers_keep_their_axes_in_batches_of_any_size(tmp_path, space, actions):
    run = untrained(tmp_path, "ddpg" if actions.shape else "dqn", Noise(space, actions), hidden=8)
    policy, model = rl.load(run), tf.saved_model.load(str(export(run).path))
    lite = Interpreter(str(export(run, litert=True).path)).get_signature_runner()
    for size in (1, 7, 1):
        observations = [space.sample() for _ in range(size)]
        batch = concatenate(space, observations, create_empty_array(space, size))
        named = {"observation": batch}
        if isinstance(batch, dict):
            named = {f"observation_{key}": part for key, part in batch.items()}
        served = model.signatures["serving_default"](**tf.nest.map_structure(tf.constant, named))
        for result in (model(batch), served["action"], lite(**named)["action"]):
            assert tuple(result.shape) == (size, *actions.shape)
            np.testing.assert_allclose(result, list(map(policy.act, observations)), atol=1e-4)


def test_a_centred_policy_takes_the_board_as_it_is(tmp_path):
    settings = {"num_envs": 2, "hidden": 8, "eval_episodes": 1, "eval_max_steps": 5, "env.size": 5}
    run = rl.train("dqn", "tapewright/Snake-v0", steps=8, settings=settings, out=tmp_path, progress=False)
    export(run, litert=True)  # which checks its actions
    [board] = Interpreter(str(run / "policy.tflite")).get_input_details()
    assert (board["shape"].tolist()[1:], board["dtype"]) == ([5, 5, 2], np.uint8)
