"""The library tables: real gradients must agree with them, and `check` must follow them."""

import random
import re
import runpy
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tapewright.frameworks.tensorflow.library import table
from tapewright.frameworks.tensorflow.library.table import Effect, Result

ROOT = Path(__file__).parents[2]
PROGRAM = """import math, keras, numpy as np, tensorflow as tf
w = tf.Variable([0.3, 0.6, 0.9])
with tf.GradientTape() as tape:
    x, image = w * 1.0, tf.ones((1, 4, 4, 3)) * w
    loss = tf.reduce_sum(tf.square(tf.cast({}, tf.float32)))
gradient = tape.gradient(loss, w)
"""
CASES = {
    "keras.random.shuffle(x)": None,
    "tf.random.shuffle(x)": "no-gradient-op",
    "math.prod([x[0], x[1]])": None,
    "math.exp(x[0])": "host-escape",
    "np.flip(x)": None,
    "np.flip(x.numpy())": "host-escape",
    "np.flip([x, x])": "host-escape",
    "np.flip(w)": "host-escape",
    "np.polynomial.legendre.legval(x, [1.0, 2.0, 3.0])": None,
    "np.polynomial.legendre.legval(tf.ones(2), x)": "host-escape",
    "tf.math.confusion_matrix([0, 1, 1], [0, 1, 0], weights=x, dtype=tf.float32)": None,
    "tf.math.confusion_matrix([0, 1, 1], [0, 1, 0], weights=x)": "no-gradient-op",
    "tf.math.real(tf.sign(tf.complex(x, 1.0)))": None,
    "tf.math.angle(tf.signal.rfft(x))": None,
    "tf.sign(x)": "zero-gradient-op",
    "tf.constant(x)": None,
    "tf.constant(w)": "host-escape",
    "keras.ops.image.resize(image, (2, 2))": None,
    "keras.ops.image.resize(image, (2, 2), interpolation='area')": "no-gradient-op",
    "tf.image.resize(image, (2, 2), tf.image.ResizeMethod.AREA)": "no-gradient-op",
    "keras.ops.heaviside(x - 0.5, 0.0)": "zero-gradient-op",
    "tf.image.extract_glimpse(image, (2, 2), [[0.0, 0.0]])": "no-gradient-op",
    "tf.image.random_jpeg_quality(image[0], 50, 90)": "no-gradient-op",
    "tf.image.adjust_contrast(image, 2.0)": None,
    "tf.image.adjust_brightness(tf.ones((2, 2, 3)), x[0])": None,
    "keras.ops.arange(x[0], 3.0, dtype='float32')": "no-gradient-op",
    "tf.pad(tf.ones(2), [[1, 1]], constant_values=x[0])": "no-gradient-op",
    "tf.compat.v1.nn.conv2d(image, filter=tf.ones((1, 1, 3, 1)), strides=1, padding='SAME')": None,
    "tf.keras.backend.round(x)": "no-gradient-op",
    "keras.layers.RandomHue(0.5, (0, 1))(image)": "no-gradient-op",
    "keras.layers.RandomHue(0.5, (0, 1))(image, training=False)": None,
}


def outcome(report):
    (site,) = report.sites
    return report.findings[0].rule if report.findings else site.verdict


@pytest.mark.parametrize(("expression", "rule"), CASES.items())
def test_check_agrees_with_the_real_gradient(check, tmp_path, expression, rule):
    source = PROGRAM.format(expression)
    assert outcome(check(source)) == (rule or "reaches")
    (path := tmp_path / "program.py").write_text(source, encoding="utf-8")
    try:
        gradient = runpy.run_path(str(path))["gradient"]
    except LookupError:  # no gradient is registered
        gradient = None
    if rule == "zero-gradient-op":
        assert gradient is not None
        assert not np.any(gradient)
    else:
        assert (gradient is None) == bool(rule)


@pytest.mark.parametrize(
    "expression",
    [
        "tf.math.of_a_later_version(x)",
        "tf.math.exp(1.0, of_a_later_version=x)",
        "tf.image.resize(image, (2, 2), method=chosen)",
        "tf.sign(tf.complex(x, 1.0) * 2)",
        "tf.constant([x[0], x[1]])",
    ],
)
def test_what_was_not_measured_earns_no_verdict(check, expression):
    assert outcome(check(PROGRAM.format(expression))) == "unknown"


def test_a_cut_before_what_was_not_measured_is_still_found(check):
    assert outcome(check(PROGRAM.format("tf.math.of_a_later_version(x.numpy())"))) == "host-escape"


def calls_of(library):
    """A call for each measured argument of each function, and the effect that the table has for it."""
    for name in table.rows_of(library):
        row = table.find(f"{library}.{name}")
        if row.result in (Result.TENSOR, Result.DISCRETE) and not name.endswith("__call__"):
            for position, (parameter, effect) in enumerate(row.effects.items()):
                if effect is not Effect.UNMEASURED and position < 2 and not parameter.startswith("*"):
                    others = ["data"] * min(2, len(row.effects))
                    others[position] = "x"
                    yield f"{library}.{name}({', '.join(others)})", effect


@pytest.mark.parametrize("library", ["tf", "keras"])
def test_check_reads_every_name_as_its_row_says(check, library):
    """Also those that have a handler of their own."""
    calls = list(calls_of(library))
    chosen = [each for each in calls if each[1] is not Effect.PASSES or ".losses." in each[0]]
    head = "import tensorflow as tf\ndata = tf.ones(3)\n"
    wrong = []
    for call, effect in chosen + random.Random(0).sample(calls, 100):
        found = outcome(check(head + PROGRAM.format(call)))
        if (found == "reaches") != (effect is Effect.PASSES) or (found == "unknown"):
            wrong.append((call, effect.name, found))
    assert not wrong, "\n".join(map(str, wrong))


def is_installed_as_measured(library):
    header = (table.FOLDER / f"{library}.tsv").read_text(encoding="utf-8").partition("\n")[0]
    _, package, measured = header.split()
    return package == "Python" or (find_spec(package.replace("-", "_")) and version(package) == measured)


def test_real_gradients_agree_with_the_rows_that_claim_a_cut_and_a_sample_of_the_others():
    libraries = [each for each in ("tf", "keras", "np", "math") if is_installed_as_measured(each)]
    if "tf" not in libraries:
        pytest.skip("the tables were measured on another version of TensorFlow")
    command = [sys.executable, "-m", "tools.library_tables", "--verify", "--sample", "20", *libraries]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert ended.returncode == 0, ended.stderr
    assert re.findall(r"(\w+): [1-9]\d* rows measured", ended.stdout) == libraries
