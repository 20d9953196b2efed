import csv
import ipaddress
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import psutil
import pytest

from tapewright import rl
from tapewright.errors import UsageError
from tapewright.rl.sweeps import sweep as sweeping
from tapewright.rl.sweeps.cluster import connected
from tapewright.rl.sweeps.grid import Trial, read_grid, trials
from tapewright.rl.sweeps.worker import Job

HERE = Path(__file__).parent
CARTPOLE = Job("ppo", "CartPole-v1", {}, None, None, 1)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """One real sweep, in which a worker dies and a trial keeps failing."""
    folder = tmp_path_factory.mktemp("sweep")
    settings = {"env.marker": str(folder / "died"), "steps": "64", "log_every": "32"}
    command = ["sweep", "dqn", "fated:Fated-v0", "--seeds", "2", "--episodes", "3", "--out", folder / "out"]
    command += ["--grid", "env.fate=fine,dies_once,raises", *(f"--set={k}={v}" for k, v in settings.items())]
    done = subprocess.run(
        [sys.executable, "-m", "tapewright", *command], cwd=HERE, capture_output=True, text=True
    )
    return SimpleNamespace(
        done=done, out=folder / "out", job=Job("dqn", "fated:Fated-v0", settings, None, None, 3)
    )


@pytest.fixture(scope="module")
def private_ray():
    handler = signal.getsignal(signal.SIGTERM)  # Ray leaves its own behind
    with patch.dict(os.environ, RAY_AUTH_MODE="disabled"), connected(None):  # the default of older releases
        yield
    signal.signal(signal.SIGTERM, handler)


def test_the_grid_splits_outside_brackets():
    grid = read_grid(["hidden=[64,64], [8]", "env.name=../a"])
    assert grid == {"hidden": ["[64,64]", "[8]"], "env.name": ["../a"]}
    assert [(trial.seed, len(trial.path.parts)) for trial in trials(grid, 2)] == [
        (0, 2),
        (0, 2),
        (1, 2),
        (1, 2),
    ]


@pytest.mark.parametrize("axes", [["gamma"], ["gamma=1,"], ["=1"], ["gamma=1,1"], ["gamma=1", "gamma=0"]])
def test_a_bad_grid_is_refused(axes):
    with pytest.raises(UsageError, match="--grid"):
        read_grid(axes)


def test_a_huge_grid_is_refused_at_once():
    with pytest.raises(UsageError, match="the most in one sweep"):
        trials({f"key{number}": "0123456789" for number in range(20)}, 1)


def test_bad_settings_are_refused_before_anything_starts(tmp_path):
    with pytest.raises(UsageError, match="gamma must be"):
        sweeping.sweep(CARTPOLE, trials({"gamma": ["0.9", "7"]}, 1), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "ranking.csv").touch()
    with pytest.raises(UsageError, match="not an empty folder"):
        sweeping.sweep(CARTPOLE, trials({}, 1), tmp_path)


def test_an_address_where_nothing_listens_is_an_error():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(UsageError, match="no Ray cluster answers"), connected(address):
            pass


def test_a_ray_without_tokens_is_refused(monkeypatch):
    monkeypatch.setattr("ray.__version__", "2.51.1")
    with pytest.raises(UsageError, match=r"Ray 2\.51\.1 has no tokens.*upgrade"), connected(None):
        pass


def test_a_dead_worker_is_retried_and_a_failing_trial_reported(swept):
    assert swept.done.returncode == 1, swept.done.stderr
    assert (swept.out.parent / "died").exists()
    warnings = [line for line in swept.done.stderr.splitlines() if line.startswith("warning: ")]
    assert sum("the simulator is on fire" in line for line in warnings) == 2
    with (swept.out / "ranking.csv").open() as file:
        assert [
            (row["settings"], row["return"], row["seeds"], row["failed"]) for row in csv.DictReader(file)
        ] == [
            ("env.fate=dies_once", "9", "2", "0"),
            ("env.fate=fine", "4", "2", "0"),
            ("env.fate=raises", "", "0", "2"),
        ]
    assert swept.done.stdout.splitlines()[1].split()[:3] == ["1", "env.fate=dies_once", "9.00"]


def test_results_are_ordinary_run_folders_and_a_plot(swept):
    assert rl.load(swept.out / "env.fate=fine" / "seed1").act(0) in (0, 1)
    assert (swept.out / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_repeating_skips_finished_trials_unless_they_differ(swept, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.delattr(sweeping, "connected")
    out, finished = shutil.copytree(swept.out, tmp_path / "out"), trials({"env.fate": ["fine"]}, 2)
    [standing] = sweeping.sweep(swept.job, finished, out)
    assert (standing.finished, standing.score.middle) == (2, 4)
    with pytest.raises(UsageError, match="other settings"):
        sweeping.sweep(replace(swept.job, settings=swept.job.settings | {"steps": "128"}), finished, out)


def test_a_trial_that_always_kills_its_worker_does_not_stop_the_rest(private_ray, monkeypatch, tmp_path):
    def run_trial(job, point, seed):  # stands in for training, which would import TensorFlow on each attempt
        if seed == 0:
            (tmp_path / str(os.getpid())).touch()
            os._exit(1)
        return {"file": b"content"}

    monkeypatch.setattr(sweeping, "run_trial", run_trial)
    outcomes = dict(sweeping._run(CARTPOLE, trials({}, 2)))
    assert "worker died" in outcomes[Trial((), 0)]
    assert outcomes[Trial((), 1)] == {"file": b"content"}
    assert len(list(tmp_path.iterdir())) == 3


def test_a_subclass_is_swept_and_an_edit_to_it_is_noticed(private_ray, monkeypatch, tmp_path):
    monkeypatch.setattr(sweeping, "connected", lambda address: nullcontext())
    monkeypatch.chdir(tmp_path)
    source = "from tapewright.rl.algorithms import DQN\n\nclass Own(DQN):\n    pass\n"
    Path("own.py").write_text(source)
    job = Job("own.py:Own", "CartPole-v1", {"steps": "64", "eval_episodes": "1"}, None, None, 1)
    [standing] = sweeping.sweep(job, trials({}, 1), tmp_path / "out")
    assert not standing.failed
    assert rl.load(tmp_path / "out" / "default" / "seed0").act([0, 0, 0, 0]) in (0, 1)
    Path("own.py").write_text(source.replace("pass", "rate = 2"))
    with pytest.raises(UsageError, match="the code"):
        sweeping.sweep(job, trials({}, 1), tmp_path / "out")


def test_the_embedded_instance_stays_on_loopback_with_no_dashboard(private_ray):
    addresses, commands = [], ""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            commands += " ".join(process.cmdline())
            addresses += [
                end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end
            ]
    assert "gcs_server" in commands
    assert "dashboard.py" not in commands
    assert addresses
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)


@pytest.mark.parametrize(
    ("changes", "admitted"),
    [
        ({}, True),
        ({"RAY_AUTH_TOKEN": "wrong"}, False),
        ({"RAY_AUTH_TOKEN": "", "RAY_AUTH_MODE": "disabled"}, False),
    ],
)
def test_the_embedded_instance_admits_only_a_client_with_its_token(private_ray, tmp_path, changes, admitted):
    import ray

    address = ray.get_runtime_context().gcs_address
    assert address.startswith("127.0.0.1:")
    client = f"from ray._raylet import GcsClient; print(len(GcsClient({address!r}).get_all_node_info()))"
    # Left alone, a refused client tries again for most of a minute.
    impatient = {"RAY_py_gcs_connect_timeout_s": "3", "RAY_nums_py_gcs_reconnect_retry": "1"}
    env = os.environ | impatient | {"HOME": str(tmp_path)} | changes
    done = subprocess.run([sys.executable, "-c", client], env=env, capture_output=True, text=True)
    assert done.stdout.split() == ["1"] * admitted, done.stderr
    assert admitted or "AuthenticationError" in done.stderr
