"""PyTorch programs under `tapewright run` itself. Each process is dear, so each program does much."""

import json
import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from corpus.programs import Program

from tapewright.errors import UsageError
from tapewright.processes.commands import invocations
from tapewright.runner import program_at

PROGRAMS = Path(__file__).parent / "programs"
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
ENVIRONMENT = os.environ | {"KERAS_BACKEND": "torch", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": LOOPBACK}


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=PROGRAMS, env=ENVIRONMENT, capture_output=True, text=True, timeout=600)


def run(folder, *arguments):
    """The process, and its report, whose findings are as the program is labelled."""
    path = folder / "report.json"
    process = python("-m", "tapewright", "run", "--format", "json", "--output", str(path), *arguments)
    report = json.loads(path.read_text())
    labels = Program("", (PROGRAMS / arguments[-1]).read_text()).labels("expect")
    found = [(each["rule"], each["location"]["line"]) for each in report["findings"] + report["warnings"]]
    assert sorted(found) == sorted((rule, lines[0]) for rule, lines in labels), process.stderr
    assert report["not_checked"] == []
    return process, [site["verdict"] for site in report["sites"]]


def test_the_program_notices_nothing(tmp_path):
    plain, (recorded, verdicts) = python("probe.py"), run(tmp_path, "probe.py")
    assert plain.stdout.splitlines()[-1].startswith("False")  # it ran to its end, without TensorFlow
    assert "in _max_pool2d" in plain.stderr
    assert recorded.stdout == plain.stdout
    assert recorded.stderr.startswith(plain.stderr)
    assert "reaches" in verdicts


def test_torchrun_gives_one_report(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    process, verdicts = run(tmp_path, "-m", "torch.distributed.run", *options, "distributed.py")
    assert verdicts == ["reaches", "fault"]
    assert process.stderr.count("error[") == 1


def test_an_installed_command_is_a_program():
    assert Path(program_at("torchrun").name).name == "torchrun"
    with pytest.raises(UsageError, match="cannot be read"):
        program_at("ls")


def test_workers(tmp_path):
    assert run(tmp_path, "workers.py")[1] == ["fault", "reaches"]


@pytest.mark.skipif(not find_spec("keras"), reason="Keras comes with TensorFlow")
def test_keras(tmp_path):
    process, verdicts = run(tmp_path, "with_keras.py")
    assert verdicts == ["reaches", "reaches", "fault", "fault"]
    assert "/first/kernel`" in process.stderr
    cause, _, rest = process.stderr.partition("Traceback")
    assert "error[host-escape]: the loss is cut off from 6 of 6" in cause
    assert "does not require grad" in rest


def test_the_compiler_that_inductor_starts_is_not_taken_for_python():
    for headers in (["-I/usr/include/python3.11"], ["-isystem", "/usr/include/python3.11"]):
        assert list(invocations(["g++", "main.cpp", *headers, "-I/tmp/torch/include"], None)) == []
