"""Folders of format 1, stopped half way. Never make them anew: users have folders like them.

`seen.json` holds what the release that wrote them gave: actions, lengths, and the last row on resuming.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from rl import stored

from tapewright import rl
from tapewright.rl.runs.folder import RunFolder

RELEASED = Path(__file__).with_name("released")
SEEN = json.loads((RELEASED / "seen.json").read_text())
RUNS = {
    "td3": ("td3", "Pendulum-v1", None),
    "own_network": ("dqn", "CartPole-v1", stored.network),
    "wrapped": ("ppo", stored.pole, None),
    "atari": ("ppo", "PongNoFrameskip-v4", None),  # that release skipped four frames all the same
}


@pytest.mark.parametrize("name", RUNS)
def test_it_acts_as_it_did(name):
    (_, env, network), seen = RUNS[name], SEEN[name]
    policy = rl.load(RELEASED / name, network=network)
    policy.observation_space.seed(0)
    actions = [np.ravel(policy.act(policy.observation_space.sample())) for _ in seen["actions"]]
    assert np.allclose(actions, seen["actions"], atol=1e-4)
    played = rl.evaluate(RELEASED / name, len(seen["lengths"]), env=env, network=network, greedy=False)
    assert played.lengths == seen["lengths"]


def test_it_trains_on_and_starts_another_run(tmp_path):
    run = shutil.copytree(RELEASED / "td3", tmp_path / "run")
    rl.train("td3", "Pendulum-v1", steps=512, out=run, resume=True, progress=False)
    assert (RunFolder(run).result()["steps"], RunFolder(run).record().format) == (512, 1)
    new = rl.train("td3", "Pendulum-v1", steps=32, out=tmp_path / "new", init_from=RELEASED / "td3")
    assert rl.load(new).act([1, 0, 0]) == rl.load(RELEASED / "td3").act([1, 0, 0])


@pytest.mark.parametrize("name", RUNS)
def test_it_resumes_as_it_did(name, tmp_path):
    algorithm, env, network = RUNS[name]
    folder = RunFolder(shutil.copytree(RELEASED / name, tmp_path / "run"))
    before = folder.metrics()
    rl.train(algorithm, env, out=folder.path, network=network, resume=True, progress=False)
    rows = folder.metrics()
    assert [{name: row[name] for name in before[0]} for row in rows[: len(before)]] == before
    assert (rows[-1]["step"], folder.finished) == (256, True)
    if last := SEEN[name].get("last_row"):
        row = [(rows[-1] | {"seconds": 0})[name] for name in before[0]]
        np.testing.assert_allclose(np.array(row, float), np.array(last, float), rtol=1e-2)
