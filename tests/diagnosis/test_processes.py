"""`tapewright run` through child processes, signals and every other way to end."""

import os
import signal
import subprocess
import sys
import textwrap
import venv

import pytest
from diagnosis.launcher import CUT, launcher

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these fork after importing TensorFlow")


@pytest.fixture(scope="module")
def launch():
    with launcher() as run:
        yield run


@pytest.fixture
def run(launch, tmp_path):
    return lambda *arguments: launch(tmp_path, *arguments)


def test_forked_workers_give_one_report_however_they_end(run):
    result = run(
        """
        import concurrent.futures, multiprocessing, os, sys
        import training
        fork = multiprocessing.get_context("fork")
        with fork.Pool(3) as pool:  # which terminates them
            pool.map(training.cut, [2] * 8)
        with concurrent.futures.ProcessPoolExecutor(1, fork) as executor:
            executor.submit(training.sound, 5).result()
        for end in (os._exit, sys.exit):
            if not (pid := os.fork()):
                training.sound(1)
                end(7)
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        """
    )
    assert (result.status, result.stdout, result.findings) == (1, "7\n7\n", [CUT])
    assert (result.verdicts, result.not_checked) == (["fault", "reaches"], [])
    assert result.report["gradient_calls"] == 16 + 5 + 2
    assert result.stderr.count("error[host-escape]") == 1


def test_new_interpreters_are_followed_down_to_grandchildren(run, tmp_path):
    (tmp_path / "sweep.py").write_text(
        textwrap.dedent(
            """
            import multiprocessing, os
            def work(name):
                import training
                getattr(training, name)(3)
            if __name__ == "__main__":
                os.environ["PYTHONPATH"] = "elsewhere"
                os.chdir("temporary")
                for method, name in [("spawn", "cut"), ("forkserver", "sound")]:
                    with multiprocessing.get_context(method).Pool(1) as pool:
                        pool.apply(work, [name])
            """
        )
    )
    result = run("import os, sys; print(os.system(f'{sys.executable} sweep.py'))")
    assert (result.status, result.stdout, result.findings) == (1, "0\n", [CUT])
    assert (result.verdicts, result.not_checked) == (["fault", "reaches"], [])
    assert result.report["gradient_calls"] == 6


def test_a_child_s_finding_can_be_silenced_and_its_other_calls_are_listed(run, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.tapewright]\nignore = ["host-escape"]')
    result = run(
        """
        import multiprocessing, training
        multiprocessing.get_context("fork").Process(target=training.cut).start()
        """
    )
    assert (result.status, result.findings, result.verdicts) == (0, [], ["fault", "unknown"])
    assert "never ran" in result.report["sites"][1]["reason"]


def test_children_that_were_not_followed_are_listed(run, tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    (tmp_path / "sweep.sh").write_text(f"export PYTHONPATH=.\n{sys.executable} \\\n  swept.py")
    for name in ("isolated", "cleared", "own_path", "swept", "other", "followed"):
        (tmp_path / f"{name}.py").write_text("import sys\nif sys.argv[1:]:\n    import tensorflow")
    result = run(
        """
        import os, signal, subprocess, sys, training
        python = sys.executable
        subprocess.run([python, "-I", "isolated.py"])
        subprocess.run(f"cd . && {python} -uS isolated.py; echo python isolated.py", shell=True)
        subprocess.run([python, "cleared.py"], env={})
        os.system(f"PYTHONPATH=. {python} own_path.py")
        subprocess.run(["sh", "sweep.sh"])
        subprocess.run(["other/bin/python", "other.py", "train"])
        subprocess.run([python, "followed.py"], env={**os.environ, "PYTHONPATH": "."})
        subprocess.run([python, "-I", "-c", "import json"])
        subprocess.run(["other/bin/python", "followed.py"])
        subprocess.run(["true"], env={})
        with subprocess.Popen([python, "followed.py"]) as stillborn:
            stillborn.kill()
        if not os.fork():
            training.cut()
            os.kill(os.getpid(), signal.SIGKILL)
        os.wait()
        waits = "import sys; print(flush=True); sys.stdin.read(); sys.exit(); import training"
        late = subprocess.Popen([python, "-c", waits], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        late.stdout.readline()
        """
    )
    assert result.findings == [CUT]
    assert [line.replace("a child process ", "").split(",")[0] for line in result.not_checked] == [
        "other.py: was not followed: it ran in another installation of Python",
        "main.py: was killed",
        "main.py: was still running when the program ended",
        "isolated.py: was not followed: Python was started with -I",
        "isolated.py: was not followed: Python was started with -S",
        "cleared.py: was not followed: its environment was cleared",
        "own_path.py: was not followed: it ran with a PYTHONPATH of its own",
        "swept.py: was not followed: it ran with a PYTHONPATH of its own",
    ]


@pytest.mark.parametrize("has_own", [False, True])
def test_a_child_sees_what_it_would_see_under_python(run, tmp_path, has_own):
    (tmp_path / "site").mkdir()
    if has_own:
        (tmp_path / "site/sitecustomize.py").write_text("print('customised')")
    (tmp_path / "probe.py").write_text(
        "import signal, sys, threading\n"
        "print(sys.path, sys.argv, sys.modules.get('sitecustomize'), 'tensorflow' in sys.modules)\n"
        "print(signal.getsignal(signal.SIGTERM), threading.active_count())\n"
        "sys.exit(9)"
    )
    result = run(
        """
        import os, subprocess, sys
        os.environ["PYTHONPATH"] = "site"
        print(subprocess.run([sys.executable, "probe.py", "-x"], stderr=1).returncode)
        """
    )
    plain = subprocess.run(
        [sys.executable, "main.py"], cwd=tmp_path, env=os.environ, capture_output=True, text=True
    )
    assert ("customised" in plain.stdout, plain.stdout[-2:]) == (has_own, "9\n")
    assert (result.stdout, result.not_checked) == (plain.stdout, [])


OWN_HANDLER = """
def handle(number, _):
    print("saved", flush=True)
    signal.signal(number, earlier)
    os.kill(os.getpid(), number)
earlier = signal.signal(signal.SIGTERM, handle)
assert earlier is signal.SIG_DFL
os.kill(os.getpid(), signal.SIGTERM)
"""
STUCK_IN_C = "os.system('kill $PPID; while kill -0 $PPID; do sleep 0.1; done')"


@pytest.mark.parametrize(
    ("ending", "status", "script_status", "stdout"),
    [
        pytest.param("os.kill(os.getpid(), signal.SIGTERM); time.sleep(600)", -15, 143, "", id="SIGTERM"),
        pytest.param(
            "os.close(2); os.open('/dev/full', os.O_WRONLY); signal.raise_signal(signal.SIGHUP)",
            *(-signal.SIGHUP, 129, ""),
            id="SIGHUP without a terminal",
        ),
        pytest.param(OWN_HANDLER, -15, 143, "saved\n", id="own handler"),
        pytest.param(STUCK_IN_C, -15, 143, "", id="stuck in C"),
        pytest.param("os._exit(3)", 1, 3, "", id="_exit"),
        pytest.param("os.execvp('echo', ['echo', 'replaced'])", 0, 0, "replaced\n", id="exec"),
    ],
)
def test_every_ending_gives_the_report(run, ending, status, script_status, stdout):
    result = run(f"import os, signal, time, training\ntraining.cut(1)\n{ending}\nprint('on', flush=True)")
    assert (result.status, result.report["script_status"], result.stdout) == (status, script_status, stdout)
    assert result.findings == [CUT]


def test_a_signal_that_the_program_handles_ends_nothing(run):
    result = run(
        """
        import os, signal, time, training
        signal.signal(signal.SIGTERM, lambda *_: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        signal.raise_signal(signal.SIGTERM)
        time.sleep(1)
        training.sound()
        os._exit(4)
        """
    )
    assert (result.status, result.report["gradient_calls"]) == (4, 2)


def test_gradients_in_exit_handlers_count(run):
    result = run("import atexit, training; atexit.register(training.cut)")
    assert (result.status, result.findings) == (1, [CUT])


ENDLESS = {
    "finally": "try:\n    train()\nfinally:\n    print('saved')",
    "bare except": "while True:\n    try:\n        train()\n    except:\n        traceback.print_exc()",
    "suppress": "while True:\n    with contextlib.suppress(BaseException):\n        train()",
    "thread": "threading.Thread(target=time.sleep, args=[600]).start()\n"
    "threading.Thread(target=train).start()\n"
    "try:\n    time.sleep(600)\nfinally:\n    print('saved')",
    "pool": "with fork.Pool(2) as pool:\n    pool.apply(train)",
    "executor": "with futures.ProcessPoolExecutor(1, fork) as pool:\n    pool.submit(train).result()",
    "not joined": "fork.Process(target=train).start()\nsys.exit()",
}


@pytest.mark.parametrize("way", ENDLESS)
def test_the_step_limit_stops_everything_quietly(run, tmp_path, way):
    prelude = """
        import atexit, contextlib, multiprocessing, sys, threading, time, traceback, training
        from concurrent import futures
        fork = multiprocessing.get_context("fork")
        atexit.register(print, "at exit")
        log = open("log", "w")
        log.write("kept")
        def train():
            training.sound(10**9)
    """
    result = run(f"{textwrap.dedent(prelude)}{ENDLESS[way]}\nprint('went on')", "--max-steps", "3")
    assert (result.status, result.report["gradient_calls"], result.not_checked) == (0, 3, [])
    assert result.stdout == "saved\n" * ("saved" in ENDLESS[way]) + "at exit\n"
    assert "Traceback" not in result.stderr
    assert (tmp_path / "log").read_text() == "kept"


def test_wrong_settings_that_are_met_in_mid_run_lose_no_finding(run, tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/pyproject.toml").write_text('[tool.tapewright]\nignore = ["unused_variable"]')
    result = run(
        """
        import shutil, training
        shutil.copy("training.py", "sub")
        import sub.training
        sub.training.cut()
        training.cut()
        """
    )
    assert result.findings == [("host-escape", "sub/training.py", 8), CUT]
    (line,) = result.not_checked
    assert "unknown rule `unused_variable`" in line
