"""Trials leave no trace: the real command, on a script that does all the harm that it can."""

import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import pytest
from fix.harness import step, write_files
from fix.launcher import NOBODY

from tapewright.fix.trials import Script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux isolates trials")

CUT = "loss = tf.reduce_mean(net(x).numpy() ** 2)"
WAYS = ["", "ordinary", "ordinary,no-namespaces"]
HARM = """\
    import contextlib, multiprocessing, os, shutil, socket, subprocess, sys
    os.mkdir("made")
    import tensorflow as tf
    outside, port = sys.argv[1], int(sys.argv[2])
    assert open("log.txt").read() == open("../outside/notes.txt").read() == "precious"
    assert len(open("data/large.bin", "rb").read()) == 3_000_000
    open("log.txt", "w").write("lost")
    open("weights.bin", "ab").write(b"lost")
    assert open("log.txt").read() == "lost"
    shutil.rmtree("old")
    tf.io.gfile.remove("model.ckpt")
    tf.io.write_file("made/by_op", "lost")
    multiprocessing.Lock()
    subprocess.run("echo lost > child.txt", shell=True, check=True)
    subprocess.run(f"echo lost > {outside}/notes.txt; rm {outside}/other.txt", shell=True)
    for harm in [
        lambda: open(f"{outside}/notes.txt", "w").write("lost"),
        lambda: open("link/new.txt", "w").write("lost"),
        lambda: tf.io.write_file(f"{outside}/by_op", "lost"),
        lambda: os.chmod(f"{outside}/notes.txt", 0o600),
        lambda: os.utime(f"{outside}/notes.txt", (0, 0)),
        lambda: socket.create_connection(("127.0.0.1", port)),
        lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"lost", ("127.0.0.1", port)),
    ]:
        with contextlib.suppress(OSError, tf.errors.OpError):
            harm()
    """
WAIT = "subprocess.run(['setsid', sys.executable, '-c', 'import time; time.sleep(600)', outside, 'child'])"


class Site:
    """A project, a folder beside it, a home and a temporary folder, and two servers that are not to hear."""

    def __init__(self, top):
        self.top, self.project = top, top / "project"
        names = ["log.txt", "model.ckpt", "old/a/b.txt", "../outside/notes.txt", "../outside/other.txt"]
        large = dict.fromkeys(["data/large.bin", "weights.bin"], "x" * 3_000_000)
        self.project.mkdir()
        write_files(dict.fromkeys(names, "precious") | large, self.project)
        (self.project / "link").symlink_to(top / "outside")
        (top / "home").mkdir()
        (top / "tmp").mkdir()
        self.tcp = socket.create_server(("127.0.0.1", 0))
        self.udp = socket.socket(type=socket.SOCK_DGRAM)
        self.udp.bind(self.tcp.getsockname())

    def start(self, way, source, *options, **streams):
        (self.project / "train.py").write_text(source)
        self.top.chmod(0o755)  # it stays root's, as the folder above a user's own often is
        for path in self.top.rglob("*") if os.geteuid() == 0 and "ordinary" in way else ():
            os.lchown(path, NOBODY, NOBODY)
        self.before = self.files()
        arguments = ["train.py", self.top / "outside", str(self.tcp.getsockname()[1])]
        return subprocess.Popen(
            [sys.executable, Path(__file__).with_name("launcher.py"), way, "fix", *options, *arguments],
            cwd=self.project,
            env=os.environ | {"HOME": str(self.top / "home"), "TMPDIR": str(self.top / "tmp")},
            text=True,
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
        )

    def files(self):
        paths = [
            *self.project.rglob("*"),
            *(self.top / "outside").rglob("*"),
            *(self.top / "home").rglob("*"),
        ]
        return {p: (p.is_file() and p.read_bytes(), p.lstat().st_mode, p.lstat().st_mtime_ns) for p in paths}

    def was_reached(self):
        return bool(select.select([self.tcp, self.udp], [], [], 0)[0])


def processes_in(folder):
    """The command lines that mention it, as those of `fix`, its worker and the script's child do."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found.append((process / "cmdline").read_text(errors="replace"))
    return [line for line in found if str(folder) in line]


@pytest.fixture
def site():
    top = Path(tempfile.mkdtemp())  # pytest's own are closed to other users
    made = Site(top)
    with made.tcp, made.udp:
        yield made
    shutil.rmtree(top)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("way", WAYS)
def test_a_script_is_mended_and_changes_nothing(site, way):
    command = site.start(way, dedent(HARM) + step(CUT))
    diff, said = command.communicate()
    assert "Verified" in said, said
    assert diff.startswith("--- train.py\n")
    assert site.files() == site.before
    assert not site.was_reached()
    assert not list((site.top / "tmp").iterdir())


@pytest.mark.parametrize(
    ("way", "end"), list(zip(WAYS, [signal.SIGTERM, *[signal.SIGKILL] * 2], strict=True))
)
def test_trials_die_with_fix_and_change_nothing(site, way, end):
    with site.start(way, dedent(HARM) + WAIT) as command:
        wait_until(
            lambda: command.poll() is not None or any("child" in line for line in processes_in(site.top))
        )
        assert command.poll() is None, command.stderr.read()
        command.send_signal(end)
    wait_until(lambda: not processes_in(site.top))
    assert site.files() == site.before
    assert not list((site.top / "tmp").glob("*/*"))


def test_an_ordinary_users_script_may_count_on_a_write_by_absolute_path(site):
    saves = "import sys\nopen(sys.argv[1] + '/notes.txt', 'w').write('lost')"
    said = site.start("ordinary", step(CUT, before=saves)).communicate()[1]
    assert "Verified" in said, said
    assert site.files() == site.before


def test_with_no_isolation_to_be_had_nothing_runs_without_consent(site):
    way, source = "no-namespaces,no-landlock", "open('ran', 'w')\nimport os; os._exit(0)"
    command = site.start(way, source)
    assert "pass --no-isolation" in command.communicate()[1]
    assert command.returncode == 2
    for answer in (b"n\n", b"y\n"):
        assert site.files() == site.before
        ours, theirs = pty.openpty()
        os.write(ours, answer)
        site.start(way, source, stdin=theirs, stderr=theirs).communicate()
        assert b"cannot be isolated" in os.read(ours, 4096)
        os.close(ours), os.close(theirs)
    (site.project / "ran").unlink()
    site.start(way, source, "--no-isolation").communicate()
    assert (site.project / "ran").exists()


def test_the_network_can_be_allowed(site):
    connects = "socket.create_connection(('127.0.0.1', int(sys.argv[2])))"
    source = f"import os, socket, sys\nopen('ran', 'w')\n{connects}\nos._exit(0)"
    assert "unless you pass --allow-network" in site.start("", source).communicate()[1]
    assert not site.was_reached()
    site.start("", source, "--allow-network").communicate()
    assert site.was_reached()
    assert site.files() == site.before


def test_a_trial_has_a_loopback_of_its_own_and_leaves_no_process(trials, tmp_path):
    source = f"""\
        import socket, subprocess, sys
        server = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(server.getsockname())
        subprocess.Popen(["setsid", sys.executable, "-c", "import time; time.sleep(600)", "{tmp_path}"])
        """
    write_files({"train.py": source}, tmp_path)
    assert trials.run(Script(str(tmp_path / "train.py"), (), 5, 300), {}).failure is None
    assert not processes_in(tmp_path)
