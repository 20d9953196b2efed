"""Small programs for `fix`, under real TensorFlow."""

from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

PITFALLS = Path(__file__).parent / "pitfalls"
HEAD = """\
import keras
import numpy as np
import tensorflow as tf
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
sgd = keras.optimizers.SGD(0.1)
x, later = np.random.default_rng().normal(size=(2, 8, 3)).astype("float32")
reward = np.random.rand(8).astype("float32")
"""


class Fixed(NamedTuple):
    status: int
    diff: str
    said: str
    text: str


def step(*forward, before="", each=(), after=(), repeats="range(2)"):
    """An unseeded program around one forward pass. `each` and `after` stand in the loop, round the update."""
    lines = [
        *each,
        "with tf.GradientTape() as tape:",
        *(f"    {line}" for line in forward),
        "sgd.apply(tape.gradient(loss, net.trainable_weights), net.trainable_weights)",
        *after,
    ]
    return f"{HEAD}{dedent(before)}\nfor _ in {repeats}:\n" + "".join(f"    {line}\n" for line in lines)


def write_files(files, folder=Path()):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))
