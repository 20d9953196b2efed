"""Observations that mix images and numbers, and actions of several parts."""

import keras
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple, flatten
from rl.agents import build
from rl.problems import PANEL, SWITCHES, Panel, Signal

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.export import export
from tapewright.rl.interaction.observations import Mixed, Observations
from tapewright.rl.interaction.spaces import batch_of
from tapewright.rl.networks.normalizer import Normalizer
from tapewright.rl.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("without_xla")
IMAGE = Box(0, 255, (36, 40, 3), np.uint8)
SPACE = Dict(
    a=Discrete(3), b=IMAGE, c=Tuple([Box(-9, 9, (2, 2), np.float64), Box(0, 255, (2, 36, 36), np.uint8)])
)
BEST = {"gain": np.float32([7]), "gear": 3, "rest": (np.int8([1, 0]), np.int64([0, 2]))}


def test_the_bytes_of_a_mixed_observation_unpack_to_its_floats():
    SPACE.seed(0)
    batch, mixed = batch_of(SPACE, [SPACE.sample() for _ in range(3)]), Mixed(SPACE)
    floats, packed = Observations(SPACE).encode(batch), mixed.encode(batch)
    assert packed.nbytes < floats.nbytes / 3.9
    assert Normalizer(mixed, running=False)(packed).numpy() == pytest.approx(floats)
    assert np.array_equal(mixed.other_numbers(packed), floats[:, ~mixed.is_pixel])


@pytest.mark.parametrize(
    ("algorithm", "shape", "settings"),
    [
        ("ppo", (36, 36, 3), {"steps": 1536, "rollout_steps": 16, "batch_size": 64}),
        ("dqn", (3, 36, 36), {"steps": 1000, "learning_starts": 200, "learning_rate": 1e-3}),
    ],
)
def test_the_default_network_needs_and_uses_both_the_image_and_the_number(
    tmp_path, algorithm, shape, settings
):
    env = Signal(shape)
    run = rl.train(algorithm, env, settings=settings, out=tmp_path, progress=False)
    sights = [env.sight(side, flips) for side in (0, 1) for flips in (0, 1)]
    assert rl.load(run, which="latest").act_batch(sights).tolist() == [0, 1, 1, 0]
    assert any("image_1_conv_1" in name for name in RunFolder(run).metrics()[-1])
    assert export(run, litert=True, env=env).checked == 256
    rl.train(algorithm, env, steps=settings["steps"] + 128, out=run, resume=True, progress=False)
    assert rl.load(run, which="latest").act_batch(sights).tolist() == [0, 1, 1, 0]


def test_a_network_of_the_users_still_gets_one_vector(tmp_path):
    def network(observations, actions):
        assert observations.shape == (1 + 36 * 36 * 3,)
        return {"q": keras.Sequential([keras.Input(observations.shape), keras.layers.Dense(2)])}

    settings = {"steps": 64, "learning_starts": 32}
    run = rl.train("dqn", Signal, network=network, settings=settings, out=tmp_path, progress=False)
    assert rl.load(run, network=network).act(Signal().sight(0, 1)) in (0, 1)


@pytest.mark.parametrize(
    ("space", "best"), [(SWITCHES, np.int8([1, 0, 1])), (PANEL, BEST)], ids=["bits", "dict"]
)
def test_ppo_learns_each_part_of_an_action(tmp_path, space, best):
    env, settings = Panel(space, best), {"steps": 4096, "rollout_steps": 16, "learning_rate": 0.005}
    policy = rl.load(rl.train("ppo", env, settings=settings, out=tmp_path, progress=False), which="latest")
    assert policy.act(0) in space
    assert flatten(space, policy.act(0)) == pytest.approx(flatten(space, best), abs=0.5)
    assert export(tmp_path, litert=True, env=env).checked == export(tmp_path, env=env).checked == 256


def test_act_batch_takes_a_list_or_what_a_vector_gives():
    space = Dict(cell=Discrete(3), speed=Box(-1, 1, (2,)))
    policy, each = build("sac", space, Box(-2, 2, (2,))).policy, [space.sample() for _ in range(4)]
    expected = np.array(list(map(policy.act, each)))
    for given in (each, {key: np.array([one[key] for one in each]) for key in space}):
        assert policy.act_batch(given) == pytest.approx(expected, abs=1e-6)
    with pytest.raises(UsageError, match="of shape"):
        policy.act_batch(each[0])
