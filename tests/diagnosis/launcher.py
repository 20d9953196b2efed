"""Run `tapewright` as a real process many times, for the price of one import of TensorFlow."""

import json
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_MOST_SECONDS = 300

TRAINING = """\
import tensorflow as tf


def cut(steps=2):
    w = tf.Variable(2.0)
    for _ in range(steps):
        with tf.GradientTape() as tape:
            loss = w * 3.0 + tf.square((w * w).numpy())
        tape.gradient(loss, w)


def sound(steps=2):
    w = tf.Variable(2.0)
    for _ in range(steps):
        with tf.GradientTape() as tape:
            loss = w * w
        tape.gradient(loss, w)
"""
CUT = ("host-escape", "training.py", 8)


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def findings(self):
        return [(f["rule"], f["location"]["path"], f["location"]["line"]) for f in self.report["findings"]]

    @property
    def verdicts(self):
        return [site["verdict"] for site in self.report["sites"]]

    @property
    def not_checked(self):
        return [f"{each['path']}: {each['reason']}" for each in self.report["not_checked"]]


@contextmanager
def launcher():
    """Gives `run(folder, program, *options)`. The program can import `training`."""

    def run(folder, program, *options):
        (folder / "training.py").write_text(TRAINING)
        (folder / "main.py").write_text(textwrap.dedent(program))
        (folder / "temporary").mkdir()
        arguments = ["run", "--format", "json", "--output", "report.json", *options, "main.py"]
        print(json.dumps([str(folder), arguments]), file=server.stdin, flush=True)
        status = int(server.stdout.readline())
        stdout, stderr = ((folder / name).read_text() for name in ("stdout", "stderr"))
        assert (folder / "report.json").exists(), stderr
        assert not list((folder / "temporary").glob("tapewright*"))
        return Result(status, stdout, stderr, json.loads((folder / "report.json").read_text()))

    environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3"}
    environment.pop("PYTHONUNBUFFERED", None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as server:
        yield run


def _serve():
    import faulthandler
    import gc
    import signal
    import tempfile
    import threading

    import tensorflow  # noqa: F401

    import tapewright.processes.supervisor  # noqa: F401
    from tapewright.cli import main

    gc.freeze()
    for line in sys.stdin:
        folder, sys.argv[1:] = json.loads(line)
        if pid := os.fork():
            deadline = threading.Timer(_MOST_SECONDS, os.kill, [pid, signal.SIGABRT])
            deadline.start()
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            deadline.cancel()
            deadline.join()
            print(status, flush=True)
            continue
        os.chdir(folder)
        tempfile.tempdir = str(Path("temporary").absolute())
        for number, name in enumerate(["stdin", "stdout", "stderr"]):
            os.dup2(os.open(name, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under `nohup`
        faulthandler.enable()
        main()


if __name__ == "__main__":
    _serve()
