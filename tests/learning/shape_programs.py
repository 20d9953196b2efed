"""Short programs about shapes. Each is put through `run` and `check`, against one label."""

import re

from corpus.programs import Program, check, run

RULES = ("broadcast-loss", "batch-mixing")
PREAMBLE = """\
import keras
import numpy as np
import tensorflow as tf
from keras import layers

rng = np.random.default_rng(0)
x = rng.normal(size=(8, 3)).astype("float32")
later = rng.normal(size=(8, 3)).astype("float32")
y = rng.normal(size=8).astype("float32")
column = rng.normal(size=(8, 1)).astype("float32")
actions = rng.integers(4, size=8)
taken = np.eye(4, dtype="float32")[actions]
value = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
net = keras.Sequential([keras.Input((3,)), layers.Dense(4)])


def train(loss_of, *models):
    with tf.GradientTape() as tape:
        loss = loss_of()
    tape.gradient(loss, [weight for model in models for weight in model.trainable_weights])


"""


def programs(text):
    _, *parts = re.split(r"^## (.*)\n", text, flags=re.MULTILINE)
    return [Program(title, PREAMBLE + code) for title, code in zip(parts[::2], parts[1::2], strict=True)]


def told(report):
    return [found for found in report.findings + report.warnings if found.rule in RULES]


def assert_as_labelled(program, rule, folder):
    ran, read = told(run(program.source, folder)[0]), told(check(program.source, folder))
    lines = [n for n, line in enumerate(program.source.splitlines(), 1) if f"# expect: {rule}" in line]
    assert [(found.rule, found.location.line) for found in ran] == [(rule, line) for line in lines]
    same = [] if program.says("check: needs the values") else ran
    assert [(f.location.line, f.help) for f in read] == [(f.location.line, f.help) for f in same]
