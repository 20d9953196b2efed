"""Environments in other processes."""

import os
import threading
from functools import partial

import gymnasium
import numpy as np
import pytest
from rl import careless, problems
from rl.agents import plan_of
from rl.runs import ON_POLICY, outcome

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.interaction.environments import Environments
from tapewright.rl.interaction.source import EnvSource
from tapewright.rl.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("without_xla")


def train(env, out, settings, steps=1024, **options):
    return rl.train(
        "ppo", env, steps=steps, settings=ON_POLICY | settings, out=out, progress=False, **options
    )


def test_workers_do_not_change_a_run(tmp_path):
    runs = [
        train(problems.Doors, tmp_path / str(count), {"action_mask": True, "workers": count})
        for count in (0, 3)
    ]
    assert outcome(runs[0]) == outcome(runs[1])


def test_a_run_resumes_bit_for_bit_with_other_workers(tmp_path):
    settings = {"batched_env": False, "anneal": False}
    whole = train("CartPole-v1", tmp_path / "whole", settings)
    for steps, workers in ((512, 2), (1024, 1)):
        parts = train("CartPole-v1", tmp_path / "parts", settings | {"workers": workers}, steps, resume=True)
    assert outcome(parts) == outcome(whole)


def test_workers_step_at_the_same_time(tmp_path):
    with Environments(EnvSource(partial(problems.Meeting, tmp_path, 2)), {"workers": 2}, 0) as envs:
        vector = envs.vector(2)
        vector.reset(seed=0)
        assert vector.step(np.zeros(2, int))[1].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("how", "message"),
    [("exit", r"worker 1 died \(Killed\)"), ("raise", r"in worker 1, .*problems.py:\d+: .*on fire")],
)
def test_a_worker_that_fails_loses_no_run(tmp_path, how, message):
    (switch := tmp_path / "switch").touch()
    env, out, processes = f"{problems.__file__}:Fragile", tmp_path / "run", set()
    settings = {"workers": 1, "env.switch": str(switch), "env.how": how, "eval_every": 0, "num_envs": 1}
    with pytest.raises(UsageError, match=f"{message}.*saved at step 144.*--resume"):
        train(env, out, settings, 384, callbacks=[lambda status: processes.update(status.call("process"))])
    [process] = processes
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)
    switch.unlink()
    train(env, out, settings | {"workers": 0}, 384, resume=True)
    assert [row["step"] for row in RunFolder(out).metrics()] == list(range(128, 385, 128))


def test_copies_that_share_a_modules_state_run_in_a_process_each():
    for algorithm, num_envs in (("dqn", 2), ("ppo", 1)):  # the second would have put four into each
        with (plan := plan_of(algorithm, careless.SharedBoard, settings={"workers": 2})).envs:
            assert plan.settings.num_envs == num_envs


def locked(lock=None):
    return gymnasium.make("CartPole-v1")


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (partial(locked, threading.Lock()), {}, "cannot be sent to the workers"),
        (lambda: gymnasium.make_vec("CartPole-v1", 2), {}, "makes a vector"),
        (lambda: gymnasium.wrappers.NormalizeReward(locked()), {}, "NormalizeReward"),
        ("CartPole-v1", {"workers": 5}, "5 workers need as many environments"),
    ],
)
def test_what_workers_cannot_do_is_refused(tmp_path, env, settings, message):
    with pytest.raises(UsageError, match=message):
        train(env, tmp_path / "run", {"workers": 2} | settings)
    assert not (tmp_path / "run").exists()
