"""How long `tapewright check` takes on one file and on whole trees, and how it grows with its input.

    python benchmarks/check_speed.py [FOLDER...]

With no folder, the installed sources of TensorFlow, Keras and tf-keras. Exits with 1 if a target is missed.
"""

import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

EXAMPLE = Path(__file__).parents[1] / "examples" / "cartpole_dqn" / "broken.py"
MOST_SECONDS, MOST_RATIO, MOST_GROWTH = 0.3, 2.0, 12
USUAL_SIZE = 100
PARSE = """
import ast, pathlib, sys, warnings
warnings.simplefilter("ignore")
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except SyntaxError:
        pass
"""
MODEL = """
class Net{n}(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.hidden, self.last = tf.keras.layers.Dense(8), tf.keras.layers.Dense(1)
    def call(self, x):
        return self.last(self.hidden(x))
"""
TRAINING = """
def train{n}(x, y):
    net, optimizer = Net{n}(), tf.keras.optimizers.Adam()
    for _ in range(10):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(net(x) - y))
        optimizer.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))
"""
HEAD = "import tensorflow as tf\n"


class Cost(NamedTuple):
    """Of a whole Python process with its children, start-up included."""

    wall: float
    cpu: float
    megabytes: float
    """The peak of the largest process."""

    def __str__(self):
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU, {self.megabytes:.0f} MB)"


def cost(*arguments):
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if errors or os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(errors or f"{arguments} ended with status {status}")
    in_a_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / in_a_megabyte)


def medians(*commands, times=5):
    """The commands take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[cost(*command) for command in commands] for _ in range(times)]
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def check(path):
    return "-m", "tapewright", "check", path


def write_file(folder, size):
    (folder / "all.py").write_text(HEAD + "".join((MODEL + TRAINING).format(n=n) for n in range(size)))
    return folder / "all.py"


def write_project(folder, size):
    for n in range(size):
        (folder / f"net{n}.py").write_text(HEAD + MODEL.format(n=n))
        (folder / f"train{n}.py").write_text(f"{HEAD}from net{n} import Net{n}\n{TRAINING.format(n=n)}")
    return folder


def new_project(scratch):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "pyproject.toml").touch()
    return folder


def one_file(scratch):
    """In a project, the other files are searched for imports of it."""
    folders = new_project(scratch), write_project(new_project(scratch), 10 * USUAL_SIZE)
    alone, among = medians(*(check(shutil.copy(EXAMPLE, folder)) for folder in folders), times=11)
    print(f"one file: {alone}; among {20 * USUAL_SIZE} others: {among}")
    return alone.wall < MOST_SECONDS


def tree(folder):
    parse, checked = medians(("-c", PARSE, folder), check(folder))
    ratios = f"{checked.wall / parse.wall:.2f}x ({checked.cpu / parse.cpu:.2f}x in CPU)"
    print(f"{folder.name}: {len(list(folder.rglob('*.py')))} files, parse {parse}, check {checked}, {ratios}")
    return checked.wall <= MOST_RATIO * parse.wall


def growth(what, write, scratch):
    usual, large = medians(*(check(write(new_project(scratch), USUAL_SIZE * n)) for n in (1, 10)), times=3)
    wall, cpu, memory = (after / before for before, after in zip(usual, large, strict=True))
    ratios = f"{wall:.1f}x the time, {cpu:.1f}x the CPU, {memory:.1f}x the memory"
    print(f"{what} of {USUAL_SIZE} models: {usual}; ten times that: {large}; {ratios}")
    return max(wall, cpu, memory) <= MOST_GROWTH


def main():
    installed = (
        Path(importlib.util.find_spec(name).origin).parent for name in ("tensorflow", "keras", "tf_keras")
    )
    with tempfile.TemporaryDirectory() as scratch:
        met = [
            one_file(scratch),
            *map(tree, [Path(name) for name in sys.argv[1:]] or installed),
            growth("a file", write_file, scratch),
            growth("a project", write_project, scratch),
        ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
