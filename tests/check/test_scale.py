"""Programs whose values explode end soon and in little memory, and work grows in step with a file."""

import json
import subprocess
import sys

import pytest

HEAD = "import copy, functools, itertools, keras, tensorflow as tf\nw = tf.Variable(2.0)\n"
CUT = "with tf.GradientTape() as tape:\n    loss = tf.square((w * w).numpy())\ntape.gradient(loss, w)\n"
WIDE = ", ".join("s" * 40)
GROWTH = {
    "list": ("[1]", "s = s + s"),
    "in_place": ("[w]", "s += s"),
    "extend": ("[1]", "s.extend(s)"),
    "tuple": ("(1, w)", "s = (*s, *s)"),
    "repeat": ("[1]", "s = s * 2 + s"),
    "string": ("'a'", "s = s + s; t = f'{s}{s}'"),
    "formatted": ("'a'", "s = f'{s}{s}'"),
    "number": ("3", "s = s * s"),
    "chain": ("[1]", "s = list(itertools.chain(s, s))"),
    "sum": ("[1]", "s = sum([s, s], [])"),
    "arguments": ("[1]", "s = (lambda *a: a)(*s, *s)"),
    "zip": ("[1]", "s = list(zip(s + s, s + s))"),
    "enumerate": ("[1]", "s = list(enumerate(s + s))"),
    "map": ("[w]", "s = list(map(tf.exp, s + s))"),
    "comprehension": ("[1, 2]", "s = [(a, b) for a in s for b in s]"),
    "dictionary": ("{1: 1}", "s = dict(enumerate([*s, *s]))"),
    "nested": ("[1]", "s = copy.deepcopy([s, s])"),
    "nested_lists": ("[1]", f"s = [{WIDE}]", "tf.nest.flatten(s)"),
    "nested_dictionaries": ("1", f"s = dict(enumerate([{WIDE}]))", "copy.deepcopy(s)"),
    "partial": ("abs", "s = functools.partial(lambda f, g, x: f(g(x)), s, s)", "s(w)"),
    "tensor": ("w", "s = s + s", "tf.gradients(s, w)"),
    "tensor_product": ("w", "s = s * s - s", "tf.gradients(s, w)"),
}


def exploding(start, step, use=""):
    return f"{HEAD}s = {start}\n" + f"{step}\n" * 45 + f"{use}\n{CUT}"


def test_a_program_that_keeps_doubling_a_value_is_diagnosed_or_refused(project):
    project({f"a_{name}.py": exploding(*parts) for name, parts in GROWTH.items()})
    command = ["sh", "-c", 'ulimit -v 1048576; exec "$0" -m tapewright check --format json', sys.executable]
    report = json.loads(subprocess.run(command, capture_output=True, timeout=600).stdout)
    diagnosed = {finding["location"]["path"] for finding in report["findings"]}
    refused = {each["path"] for each in report["not_checked"] if "memory" not in each["reason"]}
    assert diagnosed | refused == {f"a_{name}.py" for name in GROWTH}
    assert diagnosed >= {"a_list.py", "a_tuple.py", "a_string.py", "a_chain.py"}


PARTS = {
    "tapes": """
def cost{n}(net, x):
    return tf.reduce_mean(net(x).numpy())
def train{n}(x):
    net = keras.layers.Dense(1)
    with tf.GradientTape() as tape:
        loss = cost{n}(net, x)
    tape.gradient(loss, net.trainable_weights)
def main{n}():
    train{n}(tf.ones(3))
""",
    "fits": """
def fit{n}(x):
    net = keras.Sequential([keras.layers.Dense(1)])
    net.compile("sgd", "mse")
    net.fit(x, x)
""",
}


@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
def test_ten_times_the_file_takes_about_ten_times_the_calls(check, part):
    def calls(parts):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            report = check(HEAD + "".join(part.format(n=n) for n in range(parts)))
        finally:
            sys.setprofile(None)
        assert (len(report.sites), report.not_checked) == (parts, [])
        return len(events)

    calls(1)
    assert calls(200) < 12 * calls(20)
