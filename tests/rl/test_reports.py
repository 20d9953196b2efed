"""What a run reports and stores is true, and a folder that is not is refused."""

import copy
import json
import random
import shutil

import gymnasium
import keras
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics, TransformReward
from rl.agents import plan_of
from rl.careless import Quiz

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.runs.archive import read_archive, write_archive
from tapewright.rl.runs.folder import RunFolder
from tapewright.rl.runs.identity import same_environment

pytestmark = pytest.mark.usefixtures("without_xla")

SHORT = {"steps": 1024, "epochs": 1, "hidden": 8, "rollout_steps": 32, "log_every": 256}


def train(out, env="CartPole-v1", **options):
    return rl.train("ppo", env, out=out, progress=False, **options)


def unfinished(run, copy):
    shutil.copytree(run, copy)
    (copy / "result.json").unlink()
    return copy


def files(run):
    return {path: path.read_bytes() for path in run.rglob("*.*")}


def test_the_best_return_is_from_episodes_that_did_not_choose_the_policy(tmp_path):
    class Luck(Quiz):
        def pay(self, action):
            return random.gauss(0, 1)

    settings = SHORT | {"rollout_steps": 4, "eval_every": 32, "eval_episodes": 25}
    folder = RunFolder(train(tmp_path, Luck, settings=settings))
    chosen_by, result = [row["eval_return"] for row in folder.metrics()], folder.result()
    assert folder.policy("best")["score"] == pytest.approx(max(chosen_by))
    assert result["best_return"] < max(chosen_by) - 0.1
    assert (result["best_return_std"], result["episodes_scored"]) == (pytest.approx(3**0.5, rel=0.4), 25)


def networks(policy="tanh", value="tanh", *extra):
    def build(observations, actions):
        def model(activation, size, *more):
            hidden = keras.layers.Dense(16, activation)
            return keras.Sequential(
                [keras.Input(observations.shape), hidden, *more, keras.layers.Dense(size)]
            )

        return {"policy": model(policy, 2, *(layer() for layer in extra)), "value": model(value, 1)}

    return build


def test_another_network_of_the_same_shapes_is_refused(tmp_path):
    run = train(tmp_path / "run", settings=SHORT, network=networks())
    assert rl.load(run, network=networks()).act(np.zeros(4)) in (0, 1)
    with pytest.raises(UsageError, match="this policy network gives other outputs"):
        rl.load(run, network=networks("sigmoid"))
    stopped = unfinished(run, tmp_path / "stopped")
    before = files(stopped)
    with pytest.raises(UsageError, match="this value network gives other outputs"):
        train(stopped, resume=True, network=networks(value="relu"))
    assert files(stopped) == before


def test_a_network_that_is_noisy_when_it_acts_is_not_taken_for_another(tmp_path):
    class Noise(keras.layers.GaussianNoise):
        def call(self, inputs):
            return super().call(inputs, training=True)

    noisy = networks("tanh", "tanh", lambda: Noise(1.0))
    assert rl.load(train(tmp_path, settings=SHORT, network=noisy), network=noisy).act(np.zeros(4)) in (0, 1)


class Maze(Quiz):
    def __init__(self, prize=1, port=0):
        self.prize, self.port = prize, port


class Drawn(Quiz):
    def __init__(self):
        self.wages = np.random.default_rng().random(2)

    def pay(self, action):
        return self.wages[action]


def pole(scale=1):
    return TransformReward(gymnasium.make("CartPole-v1"), lambda reward: scale * reward)


@pytest.mark.parametrize(
    ("one", "other", "seed", "is_same"),
    [
        (lambda: pole(), pole, 1, True),
        (lambda: pole(), lambda: RecordEpisodeStatistics(pole()), 0, True),
        (lambda: Maze(port=1), lambda: Maze(port=2), 0, True),
        (Drawn, Drawn, 0, True),
        (Drawn, Drawn, 1, True),
        (lambda: pole(), lambda: pole(-1), 1, False),
        (lambda: pole(), lambda: gymnasium.make("CartPole-v1"), 0, False),
        (lambda: Maze(), lambda: Maze(prize=2), 0, False),
        (lambda: gymnasium.make("Pendulum-v1"), lambda: gymnasium.make("Pendulum-v1", g=9.81), 0, False),
    ],
)
def test_an_environment_is_known_by_what_it_is_and_not_by_its_functions_name(one, other, seed, is_same):
    assert same_environment(plan_of("ppo", one).record, plan_of("ppo", other, seed).record) == is_same


def test_a_run_is_not_resumed_on_another_lambda(tmp_path):
    stopped = unfinished(train(tmp_path / "run", lambda: pole(), settings=SHORT), tmp_path / "stopped")
    with pytest.raises(UsageError, match=r"another environment: .* other rewards"):
        train(stopped, lambda: pole(-1), resume=True)
    assert RunFolder(train(stopped, lambda: pole(), resume=True)).finished


def test_a_resumed_vector_remembers_its_pending_reset():
    original, resumed = (Stepper(gymnasium.make_vec("CartPole-v1", 1, "sync"), 0) for _ in range(2))
    left = np.zeros(1, np.int64)
    while not original.step(left).ended[0]:
        pass

    resumed.restore(copy.deepcopy(original.state()))
    for stepper in (original, resumed):
        stepper.step(left)
    assert resumed.observation.tolist() == original.observation.tolist()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return train(tmp_path_factory.mktemp("finished"), settings=SHORT)


@pytest.fixture
def stopped(finished, tmp_path):
    return unfinished(finished, tmp_path / "run")


def test_a_run_that_lost_its_checkpoints_is_not_started_again_over_its_history(stopped):
    shutil.rmtree(stopped / "checkpoints")
    before = files(stopped)
    with pytest.raises(UsageError, match="its checkpoints are gone"):
        train(stopped, resume=True)
    assert files(stopped) == before


def test_a_run_killed_before_its_first_checkpoint_starts_again_and_keeps_what_it_had(finished, stopped):
    max(stopped.glob("checkpoints/*")).unlink()
    train(stopped, resume=True)
    for name in ("metrics.csv", "latest.npz"):
        assert (stopped / "superseded" / name.replace(".", "-1.")).read_bytes() == (
            finished / name
        ).read_bytes()
    assert [row["mean_return"] for row in RunFolder(stopped).metrics()] == [
        row["mean_return"] for row in RunFolder(finished).metrics()
    ]


HUGE = 10**10


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("settings", "hidden", [HUGE]),
        ("settings", "hidden", [20_000, 20_000]),
        ("settings", "hidden", [1] * 10**5),
        ("settings", "env", 3),
        ("observation_space", "shape", [HUGE]),
        ("observation_space", "shape", "four"),
        ("observation_space", "dtype", "object"),
        ("action_space", "n", HUGE),
        ("action_space", "type", None),
    ],
)
def test_a_damaged_record_gets_an_error(stopped, part, key, value):
    record = json.loads((stopped / "run.json").read_text())
    record[part][key] = value
    (stopped / "run.json").write_text(json.dumps(record))
    for use in (rl.load, lambda run: train(run, resume=True)):
        with pytest.raises(UsageError):
            use(stopped)


@pytest.mark.parametrize("name", ["num_envs", "rollout_steps", "epochs", "eval_episodes"])
def test_a_huge_setting_is_refused_before_it_is_tried(name):
    with pytest.raises(UsageError, match=name):
        plan_of("ppo", "CartPole-v1", settings={name: HUGE})


@pytest.mark.parametrize("value", [None, "text", [None], {}])
def test_an_archive_of_the_wrong_shape_is_called_damaged(stopped, value):
    for path, key in ((stopped / "best.npz", "weights"), (max(stopped.glob("checkpoints/*")), "agent")):
        write_archive(path, read_archive(path) | {key: value})
    for use in (rl.load, lambda run: train(run, resume=True)):
        with pytest.raises(UsageError, match=r"is damaged|do not fit|weights or more"):
            use(stopped)


def test_the_latest_policy_replaces_a_best_that_is_lost_during_the_run(tmp_path, monkeypatch):
    write_checkpoint = RunFolder.save_checkpoint

    def lose_the_best(folder, *arguments):
        write_checkpoint(folder, *arguments)
        folder.policy_file("best").unlink(missing_ok=True)

    monkeypatch.setattr(RunFolder, "save_checkpoint", lose_the_best)
    train(tmp_path / "run", settings=SHORT)
    folder = RunFolder(tmp_path / "run")
    assert folder.policy("best")["step"] == folder.policy("latest")["step"] == SHORT["steps"]
