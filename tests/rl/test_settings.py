import re
from dataclasses import fields
from pathlib import Path

import pytest
from rl.agents import plan_of

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl import presets
from tapewright.rl.algorithms.lookup import ALGORITHMS, find_algorithm
from tapewright.rl.settings import Settings, read_settings


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("steps", "1e5", 100_000),
        ("steps", "20_000", 20_000),
        ("learning_rate", "3e-4", 3e-4),
        ("anneal", "True", True),
        ("anneal", "off", False),
        ("hidden", "32", (32,)),
        ("hidden", "32,16", (32, 16)),
        ("hidden", "[32, 16]", (32, 16)),
        ("hidden", "", ()),
        ("convolutions", "[[16,8,4],[32,4,2]]", ((16, 8, 4), (32, 4, 2))),
        ("stop_return", "none", None),
        ("stop_return", "-5", -5.0),
    ],
)
def test_text_is_read_by_the_settings_type(name, text, value):
    assert getattr(read_settings(Settings, {name: text}), name) == value


@pytest.mark.parametrize(
    "assignment",
    [
        "steps=0",
        "steps=1.5",
        "steps=true",
        "gamma=2",
        "gamma=nan",
        "anneal=2",
        "hidden=a",
        "hidden=0",
        "convolutions=[[1,2]]",
        "activation=gelu",
        "learning_rate=inf",
        "learning_rate=none",
    ],
)
def test_bad_values_name_their_setting(assignment):
    name, text = assignment.split("=")
    with pytest.raises(UsageError, match=f"the setting {name} must be .*, not '{re.escape(text)}'"):
        read_settings(Settings, {name: text})


def test_every_preset_is_valid():
    for _, algorithm, _, values in presets.tables():
        kind = Settings if algorithm in ("*", "custom") else find_algorithm(algorithm).settings_type
        assert isinstance(read_settings(kind, values), Settings)


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    names = {field.name for name in ALGORITHMS for field in fields(find_algorithm(name).settings_type)}
    assert {name for name in names if f"`{name}`" not in manual} == set()


def test_settings_are_layered():
    assert plan_of("dqn", "CartPole-v1").settings.stop_return == 500
    assert plan_of("dqn", "CartPole-v1", settings={"steps": 10}).settings.stop_return is None
    assert plan_of("dqn", "CartPole-v1", preset="zoo").settings.updates == 128
    assert plan_of("dqn", "MountainCar-v0").settings.convolutions == ()
    assert plan_of("online-dqn", "tapewright/Catch-v0").settings.convolutions != ()
    assert plan_of("td3", "Pendulum-v1").settings.layer_norm is False
    assert plan_of("ddpg", "tapewright/Car-v0").settings.layer_norm is False
    sized = plan_of("ppo", "tapewright/Snake-v0", settings={"env.size": "7"})
    assert sized.record.observation_space["shape"] == [7, 7, 2]


@pytest.mark.parametrize(
    ("algorithm", "env", "options", "message"),
    [
        ("pop", "CartPole-v1", {}, "did you mean `ppo`"),
        ("ppo", "CartPol-v1", {}, "did you mean `CartPole-v1`"),
        ("ppo", "cartpole", {}, "did you mean `CartPole-v1`"),
        ("ppo", "ALE/Pnog-v5", {}, "did you mean `ALE/Pong-v5`"),
        ("ppo", "Pendulum-v0", {}, "retired; use Pendulum-v1"),
        ("ppo", "nowhere:Thing-v0", {}, "importing nowhere failed"),
        ("ppo", "CartPole-v1", {"settings": {"lerning_rate": 1}}, "did you mean `learning_rate`"),
        ("ppo", "CartPole-v1", {"settings": {"env.size": 1}}, "making CartPole-v1 failed.*size"),
        ("ppo", "CartPole-v1", {"settings": {"convolutions": [[1, 1, 1]]}}, "does not fit"),
        ("ppo", "CartPole-v1", {"preset": "zo"}, "did you mean `zoo`"),
        ("ppo", "CartPole-v1", {"seed": -1}, "the seed must be"),
        ("ppo", "CartPole-v1", {"resume": True}, "--resume needs"),
        ("ddpg", "Pendulum-v1", {"settings": {"action_noise": "1,1"}}, "action_noise"),
        ("dqn", "CartPole-v1", {"settings": {"centre_on": 0}}, "needs a board"),
        ("dqn", "tapewright/Snake-v0", {"settings": {"centre_on": 2}}, "channels run from 0 to 1"),
        ("dqn", "Pendulum-v1", {}, "needs a Discrete action space.*use reinforce, ddpg, td3, ppo, sac"),
        ("sac", "CartPole-v1", {}, "needs a bounded Box"),
    ],
)
def test_mistakes_are_explained_and_leave_no_folder(tmp_path, monkeypatch, algorithm, env, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        rl.train(algorithm, env, **options)
    assert not any(tmp_path.iterdir())
