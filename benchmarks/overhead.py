"""What `tapewright run` costs, beside plain Python and TensorFlow's own NaN check.

Run it with nothing else busy.

python benchmarks/overhead.py [eager] [by-hand] [compiled] [long] [fit] [startup] [memory] [graph]
"""

import json
import operator
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PLAIN, TRACED = [sys.executable], [sys.executable, "-m", "tapewright", "run"]

LOOP = """
import json, resource, sys, time
import keras, tensorflow as tf
from keras import layers

if "checked" in sys.argv:
    tf.debugging.enable_check_numerics()
keras.utils.set_random_seed(0)
hidden = [layers.Dense(64, "relu"), layers.Dense(64, "relu")]
model = keras.Sequential([keras.Input((8,)), *hidden, layers.Dense(1)])
optimizer = keras.optimizers.SGD()
x, y = tf.random.normal((64, 8)), tf.random.normal((64, 1))

def step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    pairs = zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    if sys.argv[1] == "by-hand":  # Keras's optimizers are slow when eager, which hides what recording costs
        for gradient, variable in pairs:
            variable.assign_sub(0.01 * gradient)
    else:
        optimizer.apply_gradients(pairs)
    return loss

step = tf.function(step) if sys.argv[1] == "compiled" else step
if sys.argv[1] == "fit":
    model.compile(optimizer, "mse")
    batches = tf.data.Dataset.from_tensors((x, y)).repeat(10)
    step = lambda *_: model.fit(batches, verbose=0).history["loss"][0]
step(x, y)
print("ready", flush=True)
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        loss = step(x, y)
    float(loss)
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]), flush=True)
"""

ONE_GRADIENT = """
import tensorflow as tf
w = tf.Variable(1.0)
with tf.GradientTape() as tape:
    loss = w * w
tape.gradient(loss, w)
"""

DEEP_GRAPH = """
import sys, time
import tensorflow as tf, tapewright
for ops in (25_000, 50_000, 100_000):
    w = tf.Variable(1.0)
    with tapewright.trace() as report:
        with tf.GradientTape() as tape:
            value = tf.round(w)
            for _ in range(ops):
                value = tf.raw_ops.Neg(x=value)
        start = time.perf_counter()
        tape.gradient(value, w)
    (finding,) = report.findings
    print(f"graph of {ops:,} ops: searched in {time.perf_counter() - start:.2f} s")
"""


class Loop:
    """A training loop in a process of its own, which runs some steps whenever it is asked."""

    def __init__(self, command, script, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([*command, script, *arguments], text=True, bufsize=1, **pipes)
        self.process.stdout.readline()

    def run(self, steps):
        """Seconds, and the peak memory so far in kB."""
        print(steps, file=self.process.stdin)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.communicate()
        assert self.process.returncode == 0


def slowdown(script, mode, rival, launches, rounds, turns, steps):
    """In a round the processes take several short turns, so that a change in the machine's speed hits all."""
    ways = {
        "plain": (PLAIN,),
        "plain again": (PLAIN,),
        "run": (TRACED,),
        rival: (PLAIN, "checked"),
    }
    seconds = {name: [] for name in ways}
    order = random.Random(0)
    for _ in range(launches):
        loops = {name: Loop(command, script, mode, *rest) for name, (command, *rest) in ways.items()}
        for _ in range(rounds):
            spent = dict.fromkeys(loops, 0.0)
            for turn in range(turns):
                for name in order.sample(list(loops), len(loops)):
                    if name != rival:
                        spent[name] += loops[name].run(steps)[0] / (turns * steps)
                    elif turn == 0:  # it is so slow that one turn tells
                        spent[name] += loops[name].run(steps)[0] / steps
            for name, time_per_step in spent.items():
                seconds[name].append(time_per_step)
        for loop in loops.values():
            loop.close()
    plain = seconds.pop("plain")
    print(f"{mode}: {len(plain)} rounds of {turns * steps}, {statistics.median(plain) * 1e3:.2f} ms for each")
    for name, times in seconds.items():
        low, median, high = statistics.quantiles(map(operator.truediv, times, plain))
        print(f"  {name:15} {median:.3f} ({low:.3f} to {high:.3f}); in all {sum(times) / sum(plain):.3f}")


def memory(script, first_steps):
    for mode, steps in first_steps.items():
        loop = Loop(TRACED, script, mode)
        early, late = loop.run(steps)[1], loop.run(9 * steps)[1]
        loop.close()
        print(f"peak memory, {mode}: {early >> 10} MB at {steps:,} steps, {late >> 10} MB at ten times that")


def startup(script):
    def seconds(*command):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    pairs = [(seconds(*PLAIN, script), seconds(*TRACED, script)) for _ in range(5)]
    plain, traced = map(statistics.median, zip(*pairs, strict=True))
    print(f"start-up: {plain:.2f} s plain, {traced:.2f} s traced: {traced - plain:+.2f} s")
    print(f"--help: {statistics.median(seconds(*TRACED[:-1], '--help') for _ in range(9)):.2f} s")


def main():
    with tempfile.TemporaryDirectory() as folder:

        def saved(text):
            path = Path(folder, "program.py")
            path.write_text(text)
            return path

        def beside_check_numerics(mode, **sizes):
            slowdown(saved(LOOP), mode, "check_numerics", **sizes)

        parts = {
            "eager": lambda: beside_check_numerics("eager", launches=4, rounds=10, turns=10, steps=5),
            "by-hand": lambda: beside_check_numerics("by-hand", launches=4, rounds=10, turns=10, steps=5),
            "compiled": lambda: beside_check_numerics("compiled", launches=8, rounds=10, turns=10, steps=20),
            "long": lambda: beside_check_numerics("compiled", launches=3, rounds=12, turns=20, steps=50),
            "fit": lambda: beside_check_numerics("fit", launches=2, rounds=15, turns=2, steps=2),
            "startup": lambda: startup(saved(ONE_GRADIENT)),
            "memory": lambda: memory(saved(LOOP), {"eager": 2_000, "compiled": 20_000}),
            "graph": lambda: subprocess.run(
                [*PLAIN, saved(DEEP_GRAPH)], check=True, stderr=subprocess.DEVNULL
            ),
        }
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
