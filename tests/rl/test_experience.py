"""From the environment's steps to what the losses see."""

import json

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from rl.agents import build
from rl.probes import Counter

from tapewright.errors import UsageError
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.episodes import run_episodes
from tapewright.rl.interaction.observations import Observations
from tapewright.rl.interaction.rollout import collect
from tapewright.rl.interaction.spaces import as_batch, describe_space, rebuild_space
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.learning.frames import FrameStacks
from tapewright.rl.learning.replay import OffPolicySettings, Replay

every_mode = pytest.mark.parametrize("mode", AutoresetMode)


def counting(mode):
    return Stepper(SyncVectorEnv([Counter] * 2, copy=False, autoreset_mode=mode), seed=0)


def idle(observations, masks):
    return np.zeros((len(observations), 1), np.int32), []


def replay_of(stepper, capacity, n_step):
    settings = OffPolicySettings(buffer_size=capacity, num_envs=2, gamma=0.5, n_step=n_step)
    return Replay(settings, stepper.observations, stepper.actions)


def transitions(replay, count):
    """The first environment's, as (observation, reward, discount, next observation)."""
    read = replay.read(np.arange(count) * 2, np.random.default_rng(0))
    columns = read.observations[:, 0], read.rewards, read.discounts, read.next_observations[:, 0]
    return [
        (seen, paid, rate, after if rate else None) for seen, paid, rate, after in zip(*columns, strict=True)
    ]


@every_mode
def test_replay_bootstraps_truncation_but_not_termination(mode):
    stepper = counting(mode)
    replay = replay_of(stepper, 100, n_step=2)
    for _ in range(6):
        replay.add(collect(stepper, idle, 2))
    terminated = [(0, 2, 0.25, 2), (1, 3.5, 0, None), (2, 3, 0, None)]
    truncated = [(0, 2, 0.25, 2), (1, 3.5, 0.25, 3), (2, 3, 0.5, 3)]
    assert transitions(replay, 9) == terminated + truncated + terminated


@every_mode
def test_returns_bootstrap_truncation_but_not_termination(mode):
    agent = build("online-dqn", Counter.observation_space, Discrete(2), num_envs=2, gamma=0.5, trace_decay=1)
    agent.policy.forward = lambda observations: [np.repeat(observations * 8, 2, axis=1)]
    rollout = collect(counting(mode), agent.act, 12)
    terminated, truncated = [2.75, 3.5, 3], [5.75, 9.5, 15]
    returns = agent.returns.of(rollout).returns.reshape(12, 2)
    assert returns[:, 0][rollout.valid[:, 0]][:9].tolist() == terminated + truncated + terminated


@every_mode
def test_episodes_count_no_reset_steps(mode):
    episodes = run_episodes(counting(mode), lambda *given: idle(*given)[0], 5, limit=10)
    assert [(episode.total, episode.length) for episode in episodes] == [(6, 3)] * 5


def test_an_episode_is_cut_at_the_limit():
    episodes = run_episodes(counting("SameStep"), lambda *given: idle(*given)[0], 3, limit=2)
    assert [(episode.total, episode.length) for episode in episodes] == [(3, 2)] * 3


def test_n_steps_never_run_from_the_newest_transition_into_the_oldest():
    stepper = counting("SameStep")
    replay = replay_of(stepper, 6, n_step=3)
    replay.add(collect(stepper, idle, 4))
    assert transitions(replay, 3) == [(0, 1, 0.5, 1), (1, 3.5, 0, None), (2, 3, 0, None)]
    assert set(replay.draw((200,), np.random.default_rng(0))) == set(range(6))


@pytest.mark.parametrize(("stacked", "stored"), [(True, 24), (False, 84)])
def test_frames_are_stored_once_and_any_image_comes_back(stacked, stored):
    film = np.random.default_rng(0).integers(0, 256, (8, 8, 84), np.uint8)
    images = np.array([film[..., start : start + 4] for start in np.arange(21) * (1 if stacked else 4)])
    frames, restored, slots = FrameStacks(30, 1), FrameStacks(30, 1), np.arange(20)
    frames.put(slots, images[:-1], images[1:])
    assert frames.state()["frames"].shape == (stored, 8, 8)
    restored.restore(frames.state())
    assert (restored[slots, 0] == images[:-1]).all()
    assert (restored[slots, 1] == images[1:]).all()


def test_actions_are_scaled_to_each_dimensions_own_bounds():
    actions = Actions(Box(np.float32([0, -30, -np.inf]), np.float32([1, -10, 5])))
    decoded = actions.decode(np.float32([[-1, 1, -7], [0, 0.5, 0.5], [3, -3, 9]]))
    assert decoded.tolist() == [[0, -10, -7], [0.5, -15, 0.5], [1, -30, 5]]
    assert not actions.bounded
    assert Actions(MultiDiscrete([2, 3], start=[1, -1])).decode([[1, 0]]).tolist() == [[2, -1]]


def test_nested_observations_become_one_vector():
    space = Dict(a=Discrete(3, start=1), b=Tuple([Box(-5, 5, (2,)), MultiDiscrete([2, 2])]))
    encoded = Observations(space).encode(as_batch(space, {"a": 2, "b": ([4, -4], [1, 0])}))
    assert encoded.tolist() == [[0, 1, 0, 4, -4, 0, 1, 1, 0]]


def test_images_stay_bytes_and_get_their_channels_last():
    image = np.random.default_rng(0).integers(0, 256, (1, 4, 40, 50), np.uint8)
    encoded = Observations(Box(0, 255, (4, 40, 50), np.uint8)).encode(image)
    assert encoded.dtype == np.uint8
    assert (encoded == image.transpose(0, 2, 3, 1)).all()


@pytest.mark.parametrize(
    "space",
    [
        Box(np.float32([-np.inf, 0.1]), np.float32([np.finfo(np.float32).max, np.inf])),
        Box(0, 255, (4, 4, 2), np.uint8),
        Box(0, 1, (2,), bool),
        Box(-1, 1, (), np.float64),
        Dict([("z", Discrete(3, start=-1)), ("a", Tuple([MultiBinary((2, 2)), MultiDiscrete([2, 5])]))]),
    ],
)
def test_spaces_survive_json(space):
    text = json.dumps(describe_space(space), allow_nan=False)
    assert describe_space(rebuild_space(json.loads(text))) == describe_space(space)
    assert Observations(rebuild_space(json.loads(text))).shape == Observations(space).shape


def test_other_spaces_are_refused():
    with pytest.raises(UsageError, match=r"observations must be .* not Text"):
        Observations(Dict(words=Text(5)))
    with pytest.raises(UsageError, match=r"actions must be .* not Text"):
        Actions(Tuple([Discrete(2), Text(5)]))
