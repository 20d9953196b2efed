"""Run folders: what they hold, what they refuse, and how they resume."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv
from rl import own_networks
from rl.probes import Counter
from rl.runs import OFF_POLICY, ON_POLICY, outcome
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.interaction.source import EnvSource
from tapewright.rl.interaction.stepper import Stepper
from tapewright.rl.loop import Loop
from tapewright.rl.runs.archive import read_archive, write_archive
from tapewright.rl.runs.folder import RunFolder

FORMAT_1 = Path(__file__).with_name("format_1")
SETTINGS = OFF_POLICY | {"steps": 1024, "checkpoint_seconds": 0}
NETWORK = own_networks.regularized


def train(out, env="CartPole-v1", **options):
    return rl.train("dqn", env, out=out, **{"settings": SETTINGS, "network": NETWORK} | options)


def interrupt(out, **options):
    """Train until Ctrl-C arrives at step 640."""
    report = Loop._report

    def report_and_press(loop, evaluate):
        row = report(loop, evaluate)
        if row["step"] == 640:
            signal.raise_signal(signal.SIGINT)
        return row

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Loop, "_report", report_and_press)
        with pytest.raises(KeyboardInterrupt):
            train(out, **options)
    return out


def contents(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.suffix in (".npz", ".json", ".csv")}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return train(tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def stopped_once(tmp_path_factory):
    return interrupt(tmp_path_factory.mktemp("stopped"))


@pytest.fixture
def stopped(stopped_once, tmp_path):
    return shutil.copytree(stopped_once, tmp_path / "run")


def newest_checkpoint(run):
    return max(run.glob("checkpoints/*.npz"))


def test_an_interrupted_run_resumes_bit_for_bit_on_its_own_settings(whole, stopped):
    assert newest_checkpoint(stopped).stem == "000000000640"
    assert outcome(train(stopped, resume=True, settings=None)) == outcome(whole)


def test_a_rollout_that_waits_to_be_learned_is_in_the_checkpoint(tmp_path):
    settings = ON_POLICY | {"learn_while_acting": True, "env.max_episode_steps": 12}
    for name, lengths in {"whole": [512], "parts": [256, 512]}.items():
        for steps in lengths:
            options = {"settings": settings | {"anneal": False, "eval_every": 0}, "out": tmp_path / name}
            rl.train("ppo", "CartPole-v1", steps=steps, resume=True, **options)
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")


def test_a_damaged_checkpoint_falls_back_to_the_one_before(whole, stopped, caplog):
    path = newest_checkpoint(stopped)
    data = bytearray(path.read_bytes())
    data[data.index(b"episodes")] ^= 1
    path.write_bytes(data)
    with (stopped / "metrics.csv").open("a") as file:
        file.write("76")  # half a row
    assert outcome(train(stopped, resume=True)) == outcome(whole)
    assert f"{path.name} is damaged" in caplog.text

    events = EventAccumulator(str(stopped / "tensorboard")).Reload()
    rows = RunFolder(stopped).metrics()
    layers = [name for name in rows[0] if name.startswith("gradient_norm/q/")]
    assert len(layers) == 3
    for name in layers:
        logged = {event.step: event.value for event in events.Scalars(name)}
        assert logged == pytest.approx({row["step"]: row[name] for row in rows if row[name] is not None})
        assert len(logged) == len(events.Scalars(name))


def test_training_sets_no_flags_for_xla(monkeypatch, tmp_path):
    """They change its rounding, and only in a process that has not used it yet."""
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    train(tmp_path, steps=64)
    assert "XLA_FLAGS" not in os.environ


def test_a_different_seed_is_a_different_run(whole, tmp_path):
    assert outcome(train(tmp_path, seed=1, resume=True))[0] != outcome(whole)[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resume": False}, "already holds a run"),
        ({"seed": 3}, "seed was 0 and is now 3"),
        ({"settings": {"gamma": "0.5"}}, "gamma was 0.99 and is now 0.5"),
        ({"env": "CartPole-v0"}, "env was 'CartPole-v1'"),
        ({"network": None}, "give it again with --network"),
    ],
)
def test_another_run_is_refused_and_loses_nothing(stopped, options, message):
    before = contents(stopped)
    with pytest.raises(UsageError, match=message):
        train(stopped, **{"resume": True} | options)
    assert contents(stopped) == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(UsageError, match="not an empty folder"):
        train(tmp_path, resume=True)


def test_a_second_writer_is_refused(stopped):
    with RunFolder(stopped).locked(), pytest.raises(UsageError, match="another process"):
        train(stopped, resume=True)


def test_newer_formats_are_refused(stopped, monkeypatch):
    path = newest_checkpoint(stopped)
    state = read_archive(path)
    with monkeypatch.context() as patch:
        patch.setattr("tapewright.rl.runs.archive.FORMAT", 99)
        write_archive(path, state)
    before = contents(stopped)
    with pytest.raises(UsageError, match=r"\.npz has format 99.*upgrade"):
        train(stopped, resume=True)
    assert contents(stopped) == before
    (stopped / "run.json").write_text('{"format": 99}')
    with pytest.raises(UsageError, match=r"run\.json has format 99"):
        rl.load(stopped)


def test_a_full_disk_loses_nothing(stopped, monkeypatch):
    def fill(file, **arrays):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(stopped)
    monkeypatch.setattr(np, "savez", fill)
    with pytest.raises(UsageError, match="No space left on device"):
        train(stopped, resume=True)
    assert contents(stopped) == before
    assert not list(stopped.rglob("*.partial"))


def test_nothing_that_a_folder_names_is_imported_or_unpickled(stopped):
    record = json.loads((stopped / "run.json").read_text())
    (stopped / "run.json").write_text(json.dumps(record | {"env": "this:CartPole-v1"}))
    with pytest.raises(UsageError, match="give it again with --env"):
        rl.evaluate(stopped, network=NETWORK)
    with pytest.raises(UsageError, match="give it again with --network"):
        rl.load(stopped)
    np.savez(stopped / "best.npz", index=np.array([{}], object))
    with pytest.raises(UsageError, match=r"best\.npz is damaged \(it is no archive of plain arrays"):
        rl.load(stopped, network=NETWORK)


def test_an_unknown_environment_restarts_its_episodes_and_says_so(tmp_path, caplog):
    def vector():
        return SyncVectorEnv([Counter] * 2)

    train(interrupt(tmp_path, env=vector), vector, resume=True)
    assert "its episodes restart" in caplog.text
    assert [row["step"] for row in RunFolder(tmp_path).metrics()] == list(range(128, 1025, 128))
    assert rl.evaluate(tmp_path, 3, env=vector, network=NETWORK).returns == [6, 6, 6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": Counter(spoil_after=100)}, "the environment gave a reward that holds NaN"),
        ({"settings": SETTINGS | {"reward_scale": 1e38}}, "loss/q became (NaN|infinite)"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_nan_stops_the_run_and_what_was_saved_stays_whole(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        train(tmp_path, **options)
    assert all(
        np.isfinite(each).all() for each in RunFolder(tmp_path).load_checkpoint()["agent"]["variables"]
    )
    assert all(np.isfinite(each.numpy()).all() for each in rl.load(tmp_path, network=NETWORK).variables)


CLASSIC = [id for id, spec in gymnasium.registry.items() if "classic_control" in str(spec.entry_point)]


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize("env", [*CLASSIC, "tapewright/Car-v0", "tapewright/Snake-v0"])
def test_environments_carry_on_exactly(tmp_path, env, batched):
    def play(stepper, steps):
        rng = np.random.default_rng(0)
        return [
            (stepper.step(stepper.actions.random(2, rng)).episodes, stepper.observation.tobytes())
            for _ in range(steps)
        ]

    original, copy = (Stepper(EnvSource(env).vector(2, {}, batched), seed) for seed in (0, 1))
    play(original, 150)
    write_archive(tmp_path / "state.npz", original.state())
    copy.restore(read_archive(tmp_path / "state.npz"))
    assert play(copy, 100) == play(original, 100)


def test_a_model_that_only_runs_eagerly_still_trains(tmp_path):
    settings = OFF_POLICY | {"steps": 192}
    run = rl.train("ddpg", "Pendulum-v1", out=tmp_path, settings=settings, network=own_networks.eager_only)
    assert RunFolder(run).result()["updates"] == 8


def test_images_resume_bit_for_bit(tmp_path):
    settings = {"steps": 700, "learning_starts": 600, "log_every": 128, "buffer_size": 100, "batch_size": 4}
    options = {"env": "tapewright/Catch-v0", "settings": settings | {"hidden": 8}, "network": None}
    resumed = train(interrupt(tmp_path / "parts", **options), resume=True, **options)
    assert outcome(resumed) == outcome(train(tmp_path / "whole", **options))


def test_a_run_folder_of_format_1_still_loads_and_resumes(tmp_path):
    """The folder was stopped at step 20,480 of 22,528. Never make it anew: users have folders like it."""
    assert rl.evaluate(FORMAT_1, 10).mean_return > 400
    run = shutil.copytree(FORMAT_1, tmp_path / "run")
    before = RunFolder(run).metrics()
    rl.train("ppo", "CartPole-v1", out=run, resume=True)
    after = RunFolder(run).metrics()
    assert [{name: row[name] for name in before[0]} for row in after[:-1]] == before
    assert after[-1]["step"] == 22_528
    assert rl.evaluate(run, 10, which="latest").mean_return > 400
