"""`tapewright run` as a process. Only a few of these import TensorFlow, since each such one costs seconds."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import zipfile

import pytest

RUN = [sys.executable, "-m", "tapewright", "run"]
ENVIRONMENT = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONUNBUFFERED": "1"}

PROBE = """
import atexit, sys, threading, time
import __main__
print(__name__, sys.argv, sys.path[0], __file__, __package__, __spec__ and __spec__.name, __doc__)
print(sorted(globals()), __main__.__dict__ is globals(), type(__loader__).__name__, type(__builtins__))
print("tensorflow" in sys.modules, "torch" in sys.modules, input())
atexit.register(print, "at exit")
threading.Thread(target=lambda: (time.sleep(0.2), print("thread"))).start()
"""


def call(command, folder):
    return subprocess.run(
        command, cwd=folder, env=ENVIRONMENT, input="typed\n", capture_output=True, text=True
    )


def save(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")


@pytest.mark.parametrize("target", [["sub/probe.py"], ["-m", "sub.probe"], ["sub"], ["app.zip"]])
def test_a_program_sees_what_it_would_see_under_python(tmp_path, target):
    save(tmp_path / "sub/probe.py", PROBE)
    save(tmp_path / "sub/__main__.py", PROBE)
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("__main__.py", PROBE)
    arguments = [*target, "--help", "--format", "x", "--", "-m"]
    plain, ours = call([sys.executable, *arguments], tmp_path), call([*RUN, *arguments], tmp_path)
    assert plain.returncode == 0
    assert ours.stdout == plain.stdout
    assert ours.returncode == 5
    assert "No gradient was taken" in ours.stderr


@pytest.mark.parametrize(
    "ending",
    [
        "raise SystemExit(7)",
        "raise SystemExit('gave up')",
        "try:\n    1 / 0\nexcept Exception as error:\n    raise KeyError('k') from error",
        "import sys\nsys.excepthook = lambda *e: print('own hook', file=sys.stderr)\n1 / 0",
    ],
)
def test_a_failure_keeps_its_status_and_its_traceback(tmp_path, ending):
    save(tmp_path / "fails.py", ending)
    plain, ours = call([sys.executable, "fails.py"], tmp_path), call([*RUN, "fails.py"], tmp_path)
    assert ours.returncode == plain.returncode
    assert ours.stderr.startswith(plain.stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.py"], "absent.py: cannot be read"),
        (["bad.py"], "bad.py: syntax error on line 2"),
        (["bad.ipynb"], "not a notebook"),
        (["-m", "absent"], "there is no module named `absent`"),
        (["sub/train.py"], "unknown rule `unused_variable`"),
        (["-m", "sub.train"], "unknown rule `unused_variable`"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, message):
    save(tmp_path / "bad.py", "pass\ndef")
    save(tmp_path / "bad.ipynb", "{")
    save(tmp_path / "sub/train.py", "import sys; print('started', file=sys.stderr)")
    save(tmp_path / "sub/pyproject.toml", '[tool.tapewright]\nignore = ["unused_variable"]')
    result = call([*RUN, *arguments], tmp_path)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("program", "modules", "said"),
    [
        (
            "train.py",
            ["tensorflow", "torch"],
            "tensorflow or torch; install one with: "
            "pip install 'tapewright[tensorflow]' or pip install 'tapewright[torch]'",
        ),
        ("a.ipynb", ["IPython"], "IPython; install it with: pip install 'tapewright[notebook]'"),
    ],
)
def test_a_missing_extra_gets_one_line(tmp_path, program, modules, said):
    save(tmp_path / program, '{"cells": []}')
    hide = f"import sys; sys.modules |= dict.fromkeys({modules}); from tapewright.cli import main; main()"
    result = call([sys.executable, "-c", hide, "run", program], tmp_path)
    assert (result.returncode, result.stderr) == (2, f"error: this needs {said}\n")


def test_help_imports_nothing_heavy(tmp_path):
    imports = call([sys.executable, "-X", "importtime", "-m", "tapewright", "--help"], tmp_path).stderr
    assert "click" in imports
    heavy = {"tensorflow", "torch", "numpy", "gymnasium"}
    assert not heavy & {line.split()[-1] for line in imports.splitlines()}


def test_a_finding_is_printed_at_once_and_the_report_survives_ctrl_c(tmp_path):
    save(tmp_path / "lib/parts.py", "def penalty(w):\n    return float(w * w)\n")
    save(
        tmp_path / "train.py",
        """
        import os, signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
        os.environ["TF_NUM_INTEROP_THREADS"] = "1"
        import tensorflow as tf
        from lib.parts import penalty
        tf.config.threading.set_intra_op_parallelism_threads(1)  # an error if TensorFlow has started
        os.chdir("lib")
        w = tf.Variable(2.0)
        with tf.GradientTape() as tape:
            loss = w * w + penalty(w)
        print(float(tape.gradient(loss, w)))
        time.sleep(60)
        """,
    )
    command = [*RUN, "--format", "json", "--output", "report.json", "train.py"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, **pipes) as process:
        assert any(line.startswith("error[host-escape]") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate()
    assert (process.returncode, stdout) == (1, "4.0\n")
    assert "KeyboardInterrupt" in stderr
    assert "\x1b" not in stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["version"], report["gradient_calls"], report["script_status"]) == (1, 1, 130)
    (finding,) = report["findings"]
    assert (finding["symptom"], finding["variables"]) == ("silent", ["w"])
    assert finding["location"] == {
        "path": "lib/parts.py",
        "line": 2,
        "column": 12,
        "end_line": 2,
        "end_column": 24,
    }


def test_tensorflow_1_code_is_sent_to_check(tmp_path):
    save(tmp_path / "old.py", "import tensorflow as tf\ntf.train.AdamOptimizer()")
    result = call([*RUN, "old.py"], tmp_path)
    assert result.returncode == 1
    assert "`tf.train.AdamOptimizer` is from TensorFlow 1" in result.stderr
    assert "tapewright check" in result.stderr


def test_a_call_that_the_step_limit_kept_from_running_is_unknown_and_fails_strict(tmp_path):
    save(
        tmp_path / "train.py",
        """
        import tensorflow as tf
        critic, actor = tf.Variable(1.0), tf.Variable(1.0)
        for step in range(20):
            with tf.GradientTape(persistent=True) as tape:
                loss = critic * critic * actor.numpy()
            tape.gradient(loss, critic)
            if step >= 10:
                tape.gradient(loss, actor)
        """,
    )
    result = call(
        [*RUN, "--max-steps", "5", "--strict", "--format", "json", "--output", "r", "train.py"], tmp_path
    )
    report = json.loads((tmp_path / "r").read_text())
    first, second = report["sites"]
    assert (result.returncode, report["findings"], report["script_status"]) == (1, [], 0)
    assert (first["location"]["line"], first["verdict"], "reason" in first) == (7, "reaches", False)
    assert (second["location"]["line"], second["verdict"]) == (9, "unknown")
    assert "--max-steps stopped the program after 5 steps" in second["reason"]
    assert result.stderr.endswith("2 gradient calls: 1 reaches its variables, 1 could not be followed.\n")
    assert "No fault found" not in result.stderr


def test_what_trains_what_is_printed_on_request_also_for_a_child(tmp_path):
    save(tmp_path / "parent.py", "import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'])")
    child = """
        import tensorflow as tf
        w = tf.Variable(2.0)
        with tf.GradientTape() as tape:
            fit = w * w
            loss = fit + 1e-4 * tf.abs(w)
        w.assign_sub(0.1 * tape.gradient(loss, w))
        """
    save(tmp_path / "child.py", child)
    done = call([*RUN, "--what-trains-what", "parent.py"], tmp_path)
    table = done.stderr.partition("What trains what at child.py:7\n")[2].splitlines()
    assert [row.split() for row in table[3:5]] == [
        ["line", "5", "line", "6"],
        ["w", "4.0e+00", "1.0e-04", "4.0e+00", "2.0e-01"],
    ]
    refused = call([*RUN, "--what-trains-what", "--format", "json", "parent.py"], tmp_path)
    assert (refused.returncode, "add --output" in refused.stderr) == (2, True)
