"""Seeded property tests: a finding follows the data and not the text, and no input crashes the checker."""

import ast
import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tapewright.rules import RULES
from tapewright.source.magics import plain_python

seeded = settings(derandomize=True, deadline=None, max_examples=80, database=None)

PROGRAMS = [path.read_text() for path in sorted((Path(__file__).parents[1] / "corpus").glob("*/*.py"))]
GUIDES = [guide for rule in RULES.values() for guide in rule.guides.values()]
SOURCES = PROGRAMS + [example for guide in GUIDES for example in (guide.bad, guide.good)]
CUTS = {
    "{}.numpy()": "host-escape",
    "np.tanh({})": "host-escape",
    "tf.Variable({})": "variable-copy",
    "tf.cast({}, tf.int32)": "integer-cast",
    "tf.round({})": "no-gradient-op",
    "tf.sign({})": "zero-gradient-op",
    "tf.numpy_function(np.tanh, [{}], tf.float32)": "host-function",
    "tf.stop_gradient({})": "stop-gradient",
    "tf.tanh({})": None,
}
HELPERS = [
    "def step{n}(value):\n    return {body}\n",
    "step{n} = lambda value: {body}\n",
    "def step{n}(*values, scale=1):\n    (value,) = values\n"
    "    kept = dict(it=[{body}])\n    return kept['it'][0]\n",
    "class Step{n}:\n    def __call__(self, value):\n        self.last = {body}\n        return self.last\n"
    "step{n} = Step{n}()\n",
    "class Step{n}(keras.Layer):\n    def call(self, value):\n        return {body}\nstep{n} = Step{n}()\n",
    "def make{n}():\n    def inner(value):\n        yield {body}\n"
    "    return lambda value: next(inner(value))\n"
    "step{n} = make{n}()\n",
]
TRAINING = """
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(step{n}(net(tf.ones((2, 3))))))
tape.gradient(loss, net.trainable_weights)
"""


def blamed(report, source):
    """Each finding's rule, and the place of its node in the tree, which no layout changes."""
    assert not report.not_checked
    lines, places = source.split("\n"), {}
    for index, node in enumerate(ast.walk(ast.parse(source))):
        if isinstance(node, ast.expr | ast.stmt):
            places[node.lineno, len(lines[node.lineno - 1].encode()[: node.col_offset].decode()) + 1] = index
    return [(f.rule, places[f.location.line, f.location.column]) for f in report.findings]


@seeded
@given(
    st.sampled_from(SOURCES), st.sampled_from(["\t", " ", "        "]), st.sampled_from(["\n", "\r\n", "\r"])
)
def test_reformatting_changes_nothing(check, source, indent, line_end):
    other = re.sub(
        r"(?m)^(?:    )+", lambda found: indent * (len(found[0]) // 4), ast.unparse(ast.parse(source))
    )
    other = other.replace(".gradient(", ".gradient (  # note\n")
    assert blamed(check(other.replace("\n", line_end)), other) == blamed(check(source), source)


@seeded
@given(st.sampled_from(list(CUTS)), st.lists(st.sampled_from(HELPERS), min_size=1, max_size=4))
def test_a_cut_is_found_in_whatever_helpers_it_is_moved_into(check, cut, helpers):
    source = "import keras, numpy as np, tensorflow as tf\n"
    for n, helper in enumerate(helpers):
        source += helper.format(n=n, body=f"step{n - 1}(value)" if n else cut.format("value"))
    source += TRAINING.format(n=len(helpers) - 1)
    spans = [
        (f.rule, f.location.text[f.location.column - 1 : f.location.end_column - 1])
        for f in check(source).findings
    ]
    assert spans == ([(CUTS[cut], cut.format("value"))] if CUTS[cut] else [])


def scrambled(source, chance):
    """Still Python, but nonsense: expressions change places, and calls lose and gain arguments."""
    tree = ast.parse(source)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    pool = [ast.unparse(part) for call in calls for part in (call, call.func, *call.args)]
    pool += ["None", "[]", "{}", "()", "0", "''", "...", "self", "*unknown", "lambda *a: a"]
    for call in chance.sample(calls, min(len(calls), chance.randint(1, 6))):
        made = ast.parse(f"f({', '.join(chance.sample(pool, chance.randint(0, 3)))})", mode="eval").body
        call.args, call.keywords = made.args, chance.choice([[], call.keywords])
    return ast.unparse(tree)


@pytest.mark.parametrize("seed", range(2))
def test_no_nonsense_program_crashes_the_analysis(check, seed):
    chance = random.Random(seed)
    for source in SOURCES:
        assert not check(scrambled(source, chance)).not_checked


fragments = st.lists(
    st.sampled_from(
        [*"%!?\\\n\r\t\x0c\0'\"#()=: é\ufeff\u2028", "%%time\n", "x.fit(", "# coding: ", "utf-16", "'''"]
    )
).map("".join)


@seeded
@given(st.one_of(st.binary(), fragments.map(str.encode)), st.sampled_from(["a.py", "a.ipynb"]))
def test_no_bytes_crash_the_reader(check, content, name):
    report = check(content, name)
    assert not report.findings
    assert all(skipped.reason for skipped in report.not_checked)


anything = st.recursive(
    st.none() | st.integers() | fragments | st.just("code"),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["cell_type", "source", "kernelspec"]), inner)
    ),
    max_leaves=6,
)
cells = st.lists(
    st.fixed_dictionaries({"cell_type": st.just("code"), "source": anything}) | anything, max_size=4
)


@seeded
@given(st.fixed_dictionaries({"cells": cells | anything, "metadata": anything}))
def test_no_notebook_crashes_the_reader(check, notebook):
    assert not check(json.dumps(notebook), "a.ipynb").findings


@seeded
@given(st.sampled_from(SOURCES))
def test_a_cell_of_plain_python_is_left_as_it_is(source):
    assert plain_python(source) == source
