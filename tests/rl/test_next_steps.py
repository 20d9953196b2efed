"""What follows a first run: training on, starting from its weights, scoring elsewhere, and callbacks."""

import shutil

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from rl.problems import Fragile
from rl.runs import OFF_POLICY, ON_POLICY, outcome

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.callbacks import call_all
from tapewright.rl.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("without_xla")
STEADY = {"ppo": ON_POLICY | {"anneal": False}, "ddpg": OFF_POLICY | {"buffer_size": 10_000}}
ENVS = {"ppo": "CartPole-v1", "ddpg": "Pendulum-v1"}


def train(out, steps=512, algorithm="ppo", env=None, settings=None, **options):
    settings = STEADY[algorithm] | (settings or {})
    return rl.train(
        algorithm, env or ENVS[algorithm], steps=steps, settings=settings, out=out, progress=False, **options
    )


def column(run, name):
    return [row[name] for row in RunFolder(run).metrics()]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, without_xla):
    return train(tmp_path_factory.mktemp("run"))


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def paying(reward):
    return lambda: gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda _: reward)


@pytest.mark.parametrize("algorithm", STEADY)
def test_training_on_equals_one_long_run(tmp_path, algorithm):
    parts = train(train(tmp_path / "parts", 512, algorithm), 1024, algorithm, resume=True)
    assert outcome(parts) == outcome(train(tmp_path / "whole", 1024, algorithm))
    assert RunFolder(parts).result()["steps"] == RunFolder(parts).record().settings["steps"] == 1024
    assert (parts / "superseded" / "result-1.json").exists()


def test_a_run_that_stopped_early_trains_on(tmp_path):
    train(tmp_path, 100_000, settings={"stop_return": 1})
    assert RunFolder(train(tmp_path, 100_000, resume=True)).result()["steps"] == 512
    assert RunFolder(train(tmp_path, 1536, resume=True)).result()["steps"] == 1536


def test_a_run_that_cannot_train_on_stays_finished(run):
    with pytest.raises(UsageError, match="has trained for 512, and can only get longer"):
        train(run, 256, resume=True)
    with pytest.raises(UsageError, match="gamma was"):
        train(run, 1024, settings={"gamma": 0.5}, resume=True)
    shutil.rmtree(run / "checkpoints")
    with pytest.raises(UsageError, match="--init-from"):
        train(run, 1024, resume=True)
    assert RunFolder(run).result()["steps"] == RunFolder(run).record().settings["steps"] == 512


@pytest.mark.parametrize("algorithm", STEADY)
def test_a_new_run_begins_with_every_network_of_another(tmp_path, algorithm):
    # The policy's target starts as a copy of it, which at this tau it was already.
    copying = {"tau": 1} if algorithm == "ddpg" else {}
    source = train(tmp_path / "source", 512, algorithm, settings={"normalize_observations": True} | copying)
    still = {"learning_rate": 1e-12} | copying
    env = gymnasium.wrappers.TimeLimit(gymnasium.make(ENVS[algorithm]), 20)
    settings = {name: value for name, value in STEADY[algorithm].items() if name != "hidden"} | still
    run = rl.train(
        algorithm, env, seed=1, steps=192, settings=settings, out=tmp_path / "new", init_from=source
    )
    old, new = (RunFolder(each).load_checkpoint()["agent"] for each in (source, run))
    count = next(index for index, each in enumerate(old["variables"]) if each.dtype == np.int64)
    for before, after in zip(old["variables"][2:count], new["variables"][2:count], strict=True):
        assert after == pytest.approx(before, abs=1e-6)
    assert new["moments"]["count"] == 512 + 192
    assert column(run, "step")[0] == 128


def test_a_fine_tuned_run_resumes_without_its_source(run, tmp_path):
    whole, parts = (train(tmp_path / name, steps, init_from=run) for name, steps in (("a", 1024), ("b", 512)))
    shutil.rmtree(run)
    assert outcome(train(parts, 1024, resume=True)) == outcome(whole)


def test_without_checkpoints_the_policy_alone_is_taken(run, tmp_path, caplog):
    shutil.rmtree(run / "checkpoints")
    new = train(tmp_path / "new", 64, settings={"learning_rate": 1e-12}, init_from=run)
    assert "only its policy is taken, and not: value" in caplog.text
    assert RunFolder(new).policy("best")["weights"][2] == pytest.approx(
        RunFolder(run).policy("best")["weights"][2]
    )


@pytest.mark.parametrize(
    ("algorithm", "env", "settings", "message"),
    [
        ("ppo", "Acrobot-v1", {}, "observation space has another shape"),
        ("dqn", "CartPole-v1", {}, "not of the kind that dqn trains"),
        ("ppo", "CartPole-v1", {"hidden": 8}, "do not fit"),
        ("ppo", "CartPole-v1", {"activation": "tanh"}, "other outputs"),
    ],
)
def test_weights_that_do_not_fit_are_refused(finished, tmp_path, algorithm, env, settings, message):
    with pytest.raises(UsageError, match=f"cannot start from .*{message}"):
        rl.train(algorithm, env, settings=settings, init_from=finished, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_another_environment_scores(tmp_path):
    run = train(tmp_path, eval_env=paying(-1.0))
    assert column(run, "eval_return")[-1] < 0 < column(run, "mean_return")[-1]
    assert RunFolder(run).result()["best_return"] < 0
    with pytest.raises(UsageError, match="give it again with --eval-env"):
        train(run, 1024, resume=True)
    with pytest.raises(UsageError, match="other spaces"):
        train(tmp_path / "other", eval_env="Acrobot-v1")


def test_a_function_in_a_file_is_an_environment(tmp_path):
    (file := tmp_path / "my env.py").write_text(
        "import gymnasium\n\ndef make(n):\n    return gymnasium.make('CartPole-v1', n)\n"
    )
    run = train(tmp_path / "run", env=f"{file}:make", settings={"env.n": 3})
    assert rl.evaluate(run, 2, env=f"{file}:make").lengths == [3, 3]
    for env, message in ((None, "give it again with --env"), (f"{file}:mak", "did you mean `make`")):
        with pytest.raises(UsageError, match=message):
            rl.evaluate(run, env=env)


def test_callbacks_add_metrics_and_stop_the_run(finished, tmp_path):
    def measure(status):
        status.policy.act(np.zeros(4), greedy=False)
        if status.step > 128:
            status.metrics["twice"] = 2 * np.float32(status.metrics["step"])

    run = train(tmp_path, 10_000, callbacks=[lambda status: status.step < 512, measure])
    assert column(run, "twice") == [None, 512, 768, 1024]
    assert outcome(run)[0] == outcome(finished)[0]
    assert RunFolder(run).result()["steps"] == 512
    assert column(train(run, 640, resume=True), "twice") == [None, 512, 768, 1024, None]


class Levels(gymnasium.Env):
    """A higher level pays less. The action of the level before is illegal."""

    observation_space, action_space, level = Discrete(1), Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert self.action_masks()[action]
        return 0, -float(self.level), True, False, {}

    def action_masks(self):
        return np.arange(2) == self.level % 2

    def set_level(self, level):
        self.level = level


@pytest.mark.parametrize(("eval_env", "score"), [(None, -1), (Levels, 0)])
def test_a_curriculum_reaches_the_masks_and_the_scoring(tmp_path, eval_env, score, caplog):
    def harder(status):
        status.call("set_level", int(status.step >= 512))
        with pytest.raises(UsageError, match="typo, which the environment does not have"):
            status.call("typo")
        status.metrics["level"] = status.call("level")[0]

    settings = {"action_mask": True, "log_every": 64}
    run = train(tmp_path, 1024, env=Levels, settings=settings, callbacks=[harder], eval_env=eval_env)
    assert (column(run, "mean_return")[-1], column(run, "level")[-1]) == (-1, 1)
    assert (RunFolder(run).result()["best_return"], RunFolder(run).policy("best")["step"]) == (score, 1024)
    assert "collapsed" not in caplog.text


def test_an_environment_that_fails_loses_no_training(tmp_path):
    (switch := tmp_path / "switch").touch()
    with pytest.raises(UsageError, match=r"on fire.*saved at step \d{3}"):
        train(
            tmp_path / "run", 1024, env=lambda: Fragile(switch, "raise", after=400), settings={"num_envs": 1}
        )


def test_a_callback_that_fails_loses_no_training(finished, tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, callbacks=[lambda status: 1 / 0])
    assert max(tmp_path.glob("checkpoints/*")).stem.lstrip("0") == "128"
    assert outcome(train(tmp_path, resume=True)) == outcome(finished)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ({"=cmd()": 1}, "begins with a letter"),
        ({"step": 1}, "tapewright's own"),
        ({"note": "x"}, "one number"),
    ],
)
def test_a_wrong_metric_is_refused(added, message):
    with pytest.raises(UsageError, match=message):
        call_all([lambda status: status.metrics.update(added)], 64, {"step": 64}, None, None)
