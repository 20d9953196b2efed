"""A NaN is traced to the operation that made it, wherever the step runs."""

import re

import pytest
from corpus.programs import output_of, run
from diagnosis.harness import assert_as_labelled, diagnose, write

LOSSES = {
    "a root at zero": (
        """
    return tf.reduce_mean(tf.sqrt(tf.square(out - tf.transpose(out))))  # expect: non-finite
    """,
        "the gradient of `Sqrt` at 0 is inf in 8 of 64 elements",
    ),
    "the log of a probability that underflows": (
        """
    share = tf.nn.softmax(tf.concat([out, out + 200], 1))
    logs = tf.math.log(share)  # expect: non-finite
    return tf.reduce_mean(share * logs)
    """,
        "`Log` of 0 gives -inf in 8 of 16 elements",
    ),
    "the dropped branch of a where": (
        """
    root = (out - 50) ** 1.5  # expect: non-finite
    return tf.reduce_mean(tf.where(out > 50, root, out))
    """,
        "a mask keeps that from the loss, and not from the gradient",
    ),
    "a real fault beside a masked one": (
        """
    labels = tf.math.log(y)
    known = tf.where(y > 0, labels, 0.0)
    scale = 1 / tf.nn.relu(y)  # expect: non-finite
    return tf.reduce_mean(scale * (out - known) ** 2)
    """,
        "`RealDiv` of 1 and 0 gives inf",
    ),
    "an infinite mask in an entropy": (
        """
    logs = tf.nn.log_softmax(tf.where([True, False], tf.concat([out, -out], 1), -np.inf))
    return tf.reduce_mean(tf.exp(logs) * logs + out)  # expect: non-finite
    """,
        "`Mul` of 0 and -inf gives NaN",
    ),
}
STEP = """
def step():
    with tf.GradientTape() as tape:
        loss = loss_of(net(x))
    sgd.apply(tape.gradient(loss, weights), weights)
"""
WAYS = {
    "eager": f"{STEP}step()\nstep()",
    "compiled": f"{STEP}step = tf.function(step)\nstep()\nstep()",
    "a compiled loss": f"{STEP}loss_of = tf.function(loss_of)\nstep()",
    "fit": "net.compile(sgd, lambda _, out: loss_of(out))\nnet.fit(x, y, epochs=2, verbose=0)",
}


def only_finding(folder, snippet):
    path = write(folder, snippet)
    report = diagnose(path)
    assert_as_labelled(path, report)
    (finding,) = report.findings + report.warnings
    return finding


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", LOSSES)
def test_the_operation_is_named_with_its_operands(kind, way, tmp_path):
    body, label = LOSSES[kind]
    finding = only_finding(tmp_path, f"def loss_of(out):{body.rstrip()}\n{WAYS[way]}")
    assert label in finding.label
    assert (finding.level, finding.symptom) == ("error", "non-finite")
    assert finding.message.endswith("at step 1")


LATE = """
w = tf.Variable(1.0)
def step(floor):
    with tf.GradientTape() as tape:
        loss = tf.math.log(w - floor)  # expect: non-finite
    w.assign_sub(1e-6 * tape.gradient(loss, w))
step = {wrap}(step)
for count in range(1, {steps}):
    step(tf.constant(2.0 if count == {bad} else 0.0))
"""


@pytest.mark.parametrize(
    ("wrap", "bad", "steps"), [("", 23, 30), ("tf.function", 700, 1500), ("tf.function", 99, 100)]
)
def test_a_late_one_is_found_at_its_very_step(wrap, bad, steps, tmp_path):
    source = LATE.replace("tf.math.log", "tf.sqrt").format(wrap=wrap, bad=bad, steps=steps)
    finding = only_finding(tmp_path, source)
    assert finding.message == f"the loss is not finite at step {bad}"
    assert re.fullmatch(r"`Sqrt` of -1(\.\d+)? gives NaN", finding.label)


OTHERS = {
    "missing values in the data": (
        """
        data = x.numpy()
        data[2, 1] = np.nan
        net.compile(sgd, "mse")
        net.fit(data, y, batch_size=2, shuffle=False, verbose=0)  # expect: non-finite
        """,
        "a value comes in here with NaN in 1 of 6 elements",
    ),
    "under Keras 2, whose step reads its own batches": (
        """
        import tf_keras
        def loss(truth, out):
            return tf.sqrt(truth) * out  # expect: non-finite
        model = tf_keras.Sequential([tf_keras.layers.Dense(1)])
        model.compile("sgd", loss)
        model.fit(x, np.float32([1] * 7 + [-4]), batch_size=1, shuffle=False, verbose=0)
        """,
        "`Sqrt` of -4 gives NaN",
    ),
    "NumPy divides by a spread of zero": (
        """
        data = np.ones((8, 3), "float32")
        data = (data - data.mean(0)) / data.std(0)  # expect: non-finite
        unrelated = np.log(np.zeros(2))
        net.compile(sgd, "mse")
        net.fit(data, y, verbose=0)
        """,
        "NumPy warned here: invalid value encountered in",
    ),
    "advantages of one step, before the tape": (
        """
        returns = y[:1] - tf.reduce_mean(y[:1])
        returns /= tf.math.reduce_std(returns)  # expect: non-finite
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(net(x[:1]) * returns)
        sgd.apply(tape.gradient(loss, weights), weights)
        """,
        "`RealDiv` of 0 and 0 gives NaN",
    ),
    "steps that are too long": (
        """
        w = tf.Variable(2.0)
        for _ in range(30):
            with tf.GradientTape() as tape:
                loss = tf.square(w * 10)  # expect: non-finite
            w.assign_sub(tape.gradient(loss, w))
        """,
        "`Square` of",
    ),
    "a step that cannot be replayed": (
        """
        batches = iter(tf.data.Dataset.from_tensor_slices([1.0] * 9 + [-1.0] * 3))
        w = tf.Variable(1.0)
        @tf.function
        def step():
            with tf.GradientTape() as tape:
                loss = w * tf.sqrt(next(batches))
            w.assign_sub(tape.gradient(loss, w))  # expect: non-finite
        for _ in range(12):
            step()
        """,
        "these steps could not be run again",
    ),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_other_origins(kind, tmp_path, recwarn):
    snippet, label = OTHERS[kind]
    assert label in only_finding(tmp_path, snippet).label


def test_one_that_spoils_no_weight_is_a_warning(tmp_path):
    snippet = """
        w = tf.Variable(0.0)
        with tf.GradientTape() as tape:
            loss = tf.sqrt(w)  # expect: non-finite
        tape.gradient(loss, w)
        """
    assert only_finding(tmp_path, snippet).level == "warning"


CORRECT = {
    "masked twice": """
        for step in (lambda f: f, tf.function):
            @step
            def train():
                with tf.GradientTape() as tape:
                    labels = tf.where(y > 0, tf.math.log(y), 0.0)
                    out = net(x)
                    loss = tf.reduce_mean(tf.where(out > 0, tf.sqrt(tf.where(out > 0, out, 1.0)), labels))
                sgd.apply(tape.gradient(loss, weights), weights)
            train()
        """,
    "loss scaling": """
        model = keras.Sequential([keras.Input((3,)), layers.Dense(1, dtype="mixed_float16")])
        model.compile(keras.optimizers.LossScaleOptimizer(sgd, initial_scale=2.0**20), "mse")
        model.fit(x, 100 * y, batch_size=1, verbose=0)
        """,
    "a step that is skipped": """
        w = tf.Variable(0.0)
        with tf.GradientTape() as tape:
            loss = tf.sqrt(w)
        if tf.math.is_finite(slope := tape.gradient(loss, w)):
            w.assign_sub(slope)
        """,
}


@pytest.mark.parametrize("kind", CORRECT)
def test_one_that_is_dealt_with_is_no_fault(kind, tmp_path):
    report = diagnose(write(tmp_path, CORRECT[kind]))
    assert report.findings + report.warnings == []


EFFECTS = """
calls, counter, generator = [], tf.Variable(0), tf.random.Generator.from_seed(1)
model = keras.Sequential([layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.5), layers.Dense(1)])
table = tf.Variable(tf.ones((5, 1)))
adam = keras.optimizers.Adam()

@tf.function
def step(scale):
    counter.assign_add(1)
    tf.numpy_function(lambda: calls.append(1) or 0, [], tf.int64, stateful=True)
    with tf.GradientTape() as tape:
        noise = tf.random.normal((8, 3)) + generator.normal((8, 3))
        out = model(x + noise, training=True) + tf.gather(table, 2)
        for _ in tf.range(2):
            out = tf.tanh(out) if tf.reduce_sum(out) > 0 else out / 2
        loss = tf.reduce_mean(tf.sqrt(scale) * (out - y) ** 2)  # expect: non-finite
    variables = [*model.trainable_weights, table]
    adam.apply(tape.gradient(loss, variables), variables)
    return loss, noise

for count in range(40):
    loss, noise = step(tf.constant(1.0 if count < 35 else -1.0))
    print(float(loss).hex(), float(noise[0, 0]).hex(), float(tf.random.normal(())).hex())
print(len(calls), int(counter))
"""


def test_replays_leave_the_programs_own_results_as_they_are(tmp_path):
    path = write(tmp_path, EFFECTS)
    report, output = run(path.read_text(), tmp_path)
    assert_as_labelled(path, report)
    assert report.findings[0].message.endswith("at step 36")
    assert output == output_of(path)
    assert output.endswith("40 40\n")
