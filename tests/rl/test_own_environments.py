"""The environment that was given is the one that is trained and scored, or else it is refused."""

import copy
import itertools
import random
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from rl import careless
from rl.agents import plan_of
from rl.careless import Quiz

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.interaction.environments import Environments, scoring
from tapewright.rl.interaction.source import EnvSource
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("without_xla")

QUICK = {
    "ppo": {"steps": 3072, "learning_rate": 3e-3, "eval_every": 1024},
    "dqn": {"steps": 1280, "learning_starts": 128, "hidden": 32, "eval_every": 512},
    "td3": {"steps": 2048, "learning_starts": 256, "hidden": "32,32", "eval_every": 512, "gamma": 0.5},
}
SHORT = {"steps": 1024, "epochs": 1, "hidden": 8}


def train(env, out, algorithm="ppo", settings=SHORT, **options):
    return rl.train(algorithm, env, out=out, settings=settings, progress=False, **options)


def environments(env, **settings):
    return Environments(EnvSource(env), settings, 0)


def steps(stepper, count):
    """The observations that idle actions lead to."""
    idle = np.zeros((stepper.env.num_envs, 1), int)
    return np.array([stepper.step(idle) and stepper.observation for _ in range(count)])


@pytest.mark.parametrize("is_on_policy", [True, False], ids=["ppo", "off-policy"])
@pytest.mark.parametrize("env", careless.ALL)
def test_a_careless_environment_gives_its_best_return_or_a_clear_error(env, is_on_policy, tmp_path):
    algorithm = "ppo" if is_on_policy else "td3" if isinstance(env.action_space, Box) else "dqn"
    if env.refusal:
        with pytest.raises(UsageError, match=env.refusal):
            train(env, tmp_path / "run", algorithm, QUICK[algorithm])
        assert not list(tmp_path.iterdir())
        return
    run = train(env, tmp_path, algorithm, QUICK[algorithm])
    assert RunFolder(run).result()["best_return"] == pytest.approx(env.best, abs=0.1)
    assert rl.evaluate(run, 30, env=env).mean_return == pytest.approx(env.best, abs=0.1)


@pytest.mark.parametrize("env", [careless.FourValues, careless.BareReset, careless.Column])
@pytest.mark.filterwarnings("ignore")
def test_a_fault_is_named_behind_gymnasiums_own_wrappers(env):
    spec = gymnasium.envs.registration.EnvSpec("Own-v0", env, max_episode_steps=9)
    with pytest.raises(UsageError, match=env.refusal):
        plan_of("ppo", lambda: gymnasium.make(spec))


def test_an_observation_that_cannot_be_held_is_an_error_whenever_it_comes(tmp_path):
    class Overflows(Quiz):
        observation_space, shown = Box(0, 255, (1,), np.uint8), 0

        def show(self):
            self.shown += 1
            return [self.shown]

    with pytest.raises(UsageError, match=r"can hold from the environment's \w+, got the int64 value 256"):
        train(Overflows, tmp_path, settings=SHORT | {"num_envs": 1})


class Sturdy(Quiz, EzPickle):
    """Copied, like MuJoCo's, by calling its constructor again."""

    def __init__(self):
        EzPickle.__init__(self)
        self.wage = 1.0

    def pay(self, action):
        return self.wage


def test_an_instance_is_trained_with_its_edits(tmp_path):
    (env := Sturdy()).wage = 7.0
    assert copy.deepcopy(env).wage == 1
    run = train(wrappers.TimeLimit(env, 2), tmp_path)
    assert (RunFolder(run).metrics()[0]["mean_return"], RunFolder(run).result()["best_return"]) == (14, 14)
    assert RunFolder(run).record().settings["num_envs"] == 8


def with_lock():

    (env := Sturdy()).lock = threading.Lock()
    return env


def with_view():
    env = Sturdy()
    env.state = np.zeros(4)
    env.position = env.state[:2]
    return env


def with_native_memory():
    (env := Sturdy()).state = np.frombuffer(bytearray(8))
    return env


def with_closure():
    env = Sturdy()
    return wrappers.TransformReward(env, lambda reward: reward * env.asked)


@pytest.mark.parametrize("make", [with_lock, with_view, with_native_memory, with_closure])
def test_an_instance_that_no_copy_would_equal_is_used_itself(make):
    env = make()
    with (plan := plan_of("ppo", env)).envs:
        assert (plan.settings.num_envs, plan.settings.rollout_size) == (1, 512)
        assert plan.envs.vector(1).envs[0].env is env


class Rig(Quiz):
    """Every object talks to one clock, which nothing but the end of an episode gives away."""

    log = []  # noqa: RUF012

    def reset(self, seed=None, options=None):
        self.log.append(0)
        return [0], {}

    def step(self, action):
        self.log[-1] += 1
        return [0], 1, self.log[-1] >= 10, False, {}


ONLY_ONE = Rig()


@pytest.mark.parametrize("env", [Rig, lambda: ONLY_ONE])
def test_one_simulator_is_never_stepped_as_several(env, tmp_path):
    run = train(env, tmp_path / "run")
    assert RunFolder(run).metrics()[0]["mean_return"] == RunFolder(run).result()["best_return"] == 10
    assert rl.evaluate(run, 5, env=env).returns == [10] * 5
    for several, settings in ((env, {"num_envs": 4}), (lambda: SyncVectorEnv([env] * 4), {})):
        with pytest.raises(UsageError, match=r"4 copies of .* cannot run at once"):
            train(several, tmp_path / "other", settings=settings)
    assert not (tmp_path / "other").exists()


def test_noise_is_not_taken_for_a_shared_simulator_and_does_not_hide_one():
    noise = random.SystemRandom().random

    def noisy(env):
        return lambda: wrappers.TransformObservation(env(), lambda seen: [seen[0] + noise() / 100], None)

    assert plan_of("ppo", noisy(Quiz)).settings.num_envs == 8
    assert plan_of("ppo", noisy(careless.SharedBoard)).settings.num_envs == 1


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_with_one_environment_scoring_waits_for_the_end_of_an_episode(algorithm, tmp_path):
    made = []

    def make():
        made.append(wrappers.RecordEpisodeStatistics(Rig()))
        return made[-1]

    Rig.log.clear()
    settings = {"steps": 512, "num_envs": 1, "rollout_steps": 16, "eval_every": 128, "eval_episodes": 2}
    run = train(make, tmp_path, algorithm, settings | {"batch_size": 16})
    assert len(made) == 1
    assert set(Rig.log[4:]) == {0, 10}  # the first few are the checks before training
    assert [row["eval_return"] for row in RunFolder(run).metrics()] == [10] * 4


MODULE_WIDE = np.random.default_rng()


class Lottery(Quiz):
    observation_space = Box(0, 1, (5,))

    def __init__(self):
        self.own, self.player = np.random.default_rng(0), random.Random(0)

    def show(self):
        draws = self.own, self.player, random, MODULE_WIDE, self.np_random
        return [each.random() for each in draws]

    def pay(self, action):
        return sum(self.show()) + self.action_space.sample()


@pytest.mark.parametrize("env", [Lottery, Lottery()])
def test_copies_share_no_draws(env):
    with environments(env) as envs:
        seen = steps(Stepper(envs.vector(4), 0), 3)
    assert len(set(seen.ravel())) == seen.size


@pytest.mark.parametrize("env", [Lottery, careless.ReseedsNumPy])
def test_a_seed_fixes_the_episodes_and_leaves_the_callers_draws_alone(env):
    def played(seed):
        with environments(env) as envs, scoring(envs.vector(3), seed) as stepper:
            return steps(stepper, 20).tolist()

    before = random.getstate(), MODULE_WIDE.bit_generator.state
    assert played(3) == played(3) != played(4)
    assert (random.getstate(), MODULE_WIDE.bit_generator.state) == before


class InPlace(Quiz):
    observation_space = Box(0, 9, (1,))

    def reset(self, seed=None, options=None):
        vars(self).setdefault("state", np.zeros(1, np.float32))[0] = 0
        return self.state, {}

    def step(self, action):
        self.state += 1
        return self.state, 0, False, self.state[0] == 2, {"moves": np.arange(random.randint(1, 9))}


@pytest.mark.parametrize(
    "env", [InPlace, *(lambda m=m: SyncVectorEnv([InPlace] * 2, autoreset_mode=m) for m in AutoresetMode)]
)
def test_the_last_observation_outlives_the_reset_whatever_the_info(env):
    with environments(env) as envs:
        stepper = Stepper(envs.vector(2), 0)
        step = [stepper.step(np.zeros((2, 1), int)) for _ in range(2)][-1]
    assert step.final.get(0, stepper.observation)[0].tolist() == [2]


class Loud(Quiz):
    observation_space = Box(0, 2000, (1,))

    def show(self):
        return np.float32([1000 + 100 * self.answer])

    def pay(self, action):
        return 100.0 * super().pay(action)


def normalised():
    env = wrappers.NormalizeObservation(Loud())
    env = wrappers.TransformObservation(env, lambda seen: np.clip(seen, -10, 10), None)
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda reward: np.clip(reward, -10, 10))


def normalised_vector():
    return wrappers.vector.NormalizeReward(wrappers.vector.NormalizeObservation(SyncVectorEnv([Loud] * 8)))


@pytest.mark.parametrize(("env", "algorithm"), [(normalised, "dqn"), (normalised_vector, "ppo")])
def test_normalising_wrappers_leave_returns_true_and_their_statistics_with_the_policy(
    env, algorithm, tmp_path
):
    run = train(env, tmp_path, algorithm, QUICK[algorithm])
    assert 150 < RunFolder(run).metrics()[-1]["mean_return"] <= 300
    assert RunFolder(run).result()["best_return"] == rl.evaluate(run, 5, env=env).mean_return == 300
    assert [rl.load(run).act([raw]) for raw in (1000, 1100)] == [0, 1]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lambda: wrappers.TransformObservation(normalised(), np.tanh, None), "after NormalizeObservation"),
        (
            lambda: gymnasium.make_vec(
                "CartPole-v1", 1, "async", {"context": "spawn"}, [wrappers.NormalizeReward]
            ),
            "in other processes",
        ),
    ],
)
def test_statistics_that_cannot_be_kept_are_refused(env, message):
    with pytest.raises(UsageError, match=message):
        plan_of("ppo", env)


def test_an_own_atari_id_is_the_game_that_gymnasium_makes():
    EnvSource("ALE/Breakout-v5")
    mine = gymnasium.spec("ALE/Breakout-v5").kwargs | {"obs_type": "ram", "full_action_space": True}
    gymnasium.register("MyBreakout-v0", "ale_py.env:AtariEnv", max_episode_steps=50, kwargs=mine)
    with environments("MyBreakout-v0") as envs:
        stepper = Stepper(envs.first, 0)
        ends = [stepper.step(np.zeros((1, 1), int)).ended[0] for _ in range(50)]
    assert (stepper.observations.shape, stepper.actions.space, ends.index(True)) == ((128,), Discrete(18), 49)


@pytest.mark.parametrize(
    ("name", "skips"), [("ALE/Pong-v5", {4}), ("PongNoFrameskip-v4", {1}), ("Pong-v4", {2, 3, 4})]
)
def test_an_atari_id_gets_the_skip_that_it_names(name, skips):
    with environments(name) as envs:
        envs.first.reset(seed=0)
        game = envs.first._emulator if hasattr(envs.first, "_emulator") else envs.first.envs[0].env
        action = np.zeros(1, int) if hasattr(envs.first, "_emulator") else 0
        frames = [int(np.ravel(game.step(action)[4]["episode_frame_number"])[0]) for _ in range(40)]
    assert {after - before for before, after in itertools.pairwise(frames)} == skips
