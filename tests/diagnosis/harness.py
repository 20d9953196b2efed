"""Run a snippet under `trace()`, labelled as in the corpus."""

import textwrap

from corpus.programs import Program, run

PRELUDE = """\
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = tf.random.normal((8, 3))
y = tf.random.normal((8, 1))


def mlp(outputs=1, inputs=3):
    return keras.Sequential([keras.Input((inputs,)), layers.Dense(4, "tanh"), layers.Dense(outputs)])


net = mlp()
weights = net.trainable_weights
sgd = keras.optimizers.SGD(0.1)
"""


def write(folder, snippet):
    path = folder / "program.py"
    path.write_text(PRELUDE + textwrap.dedent(snippet), encoding="utf-8")
    return path


def diagnose(path):
    return run(path.read_text(encoding="utf-8"), path.parent)[0]


def assert_as_labelled(path, report):
    Program(path.stem, path.read_text(encoding="utf-8")).assert_as_labelled(report)
