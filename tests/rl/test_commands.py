"""`train`, `eval` and `play`, as a user meets them."""

import json
import logging
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image
from rl import own_networks
from rl.runs import OFF_POLICY, ON_POLICY, outcome

import tapewright
from tapewright import rl
from tapewright.cli import main
from tapewright.rl.runs.folder import RunFolder

TRAINED = Path(__file__).with_name("format_1")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder. Gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("handlers", "propagate"):
        log = logging.getLogger("tapewright.rl")
        monkeypatch.setattr(log, name, getattr(log, name))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tapewright", *map(str, arguments)])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code, *capsys.readouterr()

    return run


def test_train_learns_cartpole_and_never_overwrites(command):
    Path("runs/ppo-CartPole-v1-seed0").mkdir(parents=True)
    status, out, _ = command("train", "ppo", "CartPole-v1")
    assert (status, out.split()[-1]) == (0, str(Path("runs/ppo-CartPole-v1-seed0-2")))
    score = json.loads(command("eval", out.split()[-1], "--episodes", 30, "--format", "json")[1])
    assert score["mean_return"] >= 475
    assert len(score["returns"]) == 30
    assert score["std_return"] >= 0


def test_a_cut_actor_stops_train_with_the_finding(command):
    status, _, err = command("train", "ddpg", "Pendulum-v1", "--network", f"{own_networks.__file__}:cut")
    assert status == 1
    assert "error[host-escape]" in err
    assert "unit.numpy()" in err
    assert not Path("runs").exists()


def test_an_array_handed_straight_to_the_library_is_traced_to_its_escape(tmp_path):
    """In a process of its own, where no frame of the user's lies below the library's."""
    train = ["train", "ddpg", "Pendulum-v1", "--network", f"{own_networks.__file__}:returns_an_array"]
    done = subprocess.run([sys.executable, "-m", "tapewright", *train], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr.count(b"error[")) == (1, 1)
    assert b"error[host-escape]" in done.stderr


def test_an_own_environment_must_be_named_again(command):
    Path("my_counter.py").write_text(
        "import gymnasium\ngymnasium.register('MyCounter-v0', 'rl.probes:Counter')\n"
    )
    env = "my_counter:MyCounter-v0"
    assert command("train", "dqn", env, "--steps", 64, "--out", "run")[0] == 0
    status, _, err = command("eval", "run")
    assert status == 2
    assert "give it again with --env" in err
    assert command("eval", "run", "--env", env)[1].startswith("mean return 6.00 +/- 0.00 over 100 episodes")
    assert "other spaces" in command("eval", "run", "--env", "CartPole-v1")[2]
    assert "cannot be shown" in command("play", "run", "--env", env)[2]


def test_play_records_a_gif_and_opens_a_window(command, monkeypatch):
    assert command("play", TRAINED, "--record", "pole.gif", "--max-steps", 20)[:2] == (0, "return 20.00\n")
    with Image.open("pole.gif") as gif:
        assert gif.size == (600, 400)
        assert gif.n_frames > 3
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert command("play", TRAINED, "--max-steps", 5)[:2] == (0, "return 5.00\n")


def test_a_recording_replaces_only_a_gif_and_an_export_nothing(command):
    Image.new("P", (1, 1)).save("pole.gif")
    assert command("play", TRAINED, "--record", "pole.gif", "--max-steps", 2)[0] == 0
    Path("train").write_text("print('my only copy')")
    Path("link.gif").symlink_to("train")
    assert "not an earlier recording" in command("play", TRAINED, "--record", "link.gif")[2]
    assert "already exists" in command("export", TRAINED, "--format", "litert", "--output", "new/../train")[2]
    assert Path("train").read_text() == "print('my only copy')"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eval", "nowhere"], "nowhere is not a run folder"),
        (["play", TRAINED, "--record", "film.mp4"], "must end in .gif"),
        (["train", "ppo", "CartPole-v1", "--set", "gamma"], "expected KEY=VALUE"),
    ],
)
def test_wrong_usage(command, arguments, message):
    status, _, err = command(*arguments)
    assert status == 2
    assert message in err


def test_sigterm_saves_a_checkpoint(tmp_path):
    train = ["train", "dqn", "CartPole-v1", "--steps", "10000000", "--set", "checkpoint_seconds=1e6"]
    with subprocess.Popen(
        [sys.executable, "-m", "tapewright", *train, "--out", tmp_path], stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None and not RunFolder(tmp_path).metrics():
            time.sleep(0.05)
        process.terminate()
        err = process.communicate()[1].decode()
    assert process.returncode == -signal.SIGTERM
    assert f"stopped at step {RunFolder(tmp_path).load_checkpoint()['agent']['attributes']['step']};" in err


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        *((name, "CartPole-v1", ON_POLICY) for name in ("reinforce", "online-dqn")),
        ("ppo", "Pendulum-v1", ON_POLICY),
        ("dqn", "CartPole-v1", OFF_POLICY),
        *((name, "Pendulum-v1", OFF_POLICY) for name in ("ddpg", "td3", "sac")),
    ],
)
def test_the_diagnosis_finds_nothing_in_our_agents_and_changes_nothing(tmp_path, algorithm, env, settings):
    plain = rl.train(algorithm, env, steps=256, settings=settings, out=tmp_path / "plain")
    with tapewright.trace() as report:
        traced = rl.train(algorithm, env, steps=256, settings=settings, out=tmp_path / "traced")
    assert report.findings == []
    assert report.gradient_calls
    assert outcome(traced) == outcome(plain)
