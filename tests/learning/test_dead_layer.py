"""A layer that learns nothing is named with its cause, and one that is idle on purpose is not."""

import pytest
from diagnosis.harness import assert_as_labelled, diagnose, write

LOOP = """
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x, training=True) - y - 1) ** 2)
    sgd.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
"""
WAYS = {
    "eager": f"{LOOP}for _ in range(9):\n    step()",
    "fit": 'model.compile(sgd, "mse")\nmodel.fit(x, y + 1, epochs=9, verbose=0)',
}
DEAD = {
    "zeros": (
        """
hidden = layers.Dense(4, "tanh", kernel_initializer="zeros")  # expect: dead-layer
model = keras.Sequential([hidden, layers.Dense(1, kernel_initializer="zeros")])
""",
        "3 of 4 variables have had a gradient of exactly zero from step 1 to step 8",
        "start at zero",
    ),
    "ReLUs that are off": (
        """
first = layers.Dense(4, "tanh")
second = layers.Dense(4, "relu", bias_initializer=keras.initializers.Constant(-9))  # expect: dead-layer
model = keras.Sequential([first, second, layers.Dense(1)])
""",
        "5 of 6 variables",
        "every one of these ReLUs",
    ),
    "unscaled inputs": (
        """
x = 300 + 20 * x
hidden = layers.Dense(16, "sigmoid")  # expect: dead-layer
model = keras.Sequential([hidden, layers.Dense(1)])
""",
        "saturated from the start",
        "inputs as large as 3",
    ),
    "a deep stack": (
        """
stack = [layers.Dense(4, "sigmoid") for _ in range(12)]  # expect: dead-layer
model = keras.Sequential([*stack, layers.Dense(1)])
""",
        "a gradient of at most",
        "12 saturating activations",
    ),
}
IDLE_ON_PURPOSE = {
    "a head that starts at zero": '[layers.Dense(4, "relu"), layers.Dense(1, kernel_initializer="zeros")]',
    "a bias before a normalisation": "[layers.Dense(4), layers.BatchNormalization(), layers.Dense(1)]",
    "a branch that is switched off": '[layers.Dense(4, "relu"), layers.Rescaling(0.0), layers.Dense(1)]',
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", DEAD)
def test_the_cause_is_named(kind, way, tmp_path):
    model, message, label = DEAD[kind]
    path = write(tmp_path, model + WAYS[way])
    assert_as_labelled(path, report := diagnose(path))
    assert message in report.warnings[0].message
    assert label in report.warnings[0].label


@pytest.mark.parametrize("kind", IDLE_ON_PURPOSE)
def test_a_layer_that_is_idle_on_purpose(kind, tmp_path):
    report = diagnose(write(tmp_path, f"model = keras.Sequential({IDLE_ON_PURPOSE[kind]})\n{WAYS['eager']}"))
    assert report.findings + report.warnings == []


@pytest.mark.parametrize("steps", [60, 300])
def test_units_that_die_late_in_a_compiled_step(steps, tmp_path):
    snippet = f"""
hidden = layers.Dense(4, "relu")  # expect: dead-layer
model = keras.Sequential([hidden, layers.Dense(1)])
{LOOP}step = tf.function(step)
for count in range({steps}):
    if count == 40:
        hidden.bias.assign(hidden.bias - 99)
    step()
"""
    path = write(tmp_path, snippet)
    assert_as_labelled(path, diagnose(path))


def test_saturation_in_a_step_that_updates_its_sources_in_two_parts(tmp_path):
    snippet = """
        other = keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.1, 9))
        @tf.function
        def step():
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.clip_by_value(net(x), 50.0, 60.0))  # expect: zero-gradient-op
            gradients = tape.gradient(loss, weights)
            sgd.apply(gradients[:2], weights[:2])
            other.apply(gradients[2:], weights[2:])
        for _ in range(4):
            step()
        """
    path = write(tmp_path, snippet)
    assert_as_labelled(path, diagnose(path))


@pytest.mark.parametrize("wrap", ["", "tf.function"])
@pytest.mark.parametrize(
    "loss",
    [
        "(w - 1) ** 2 + 1",
        "tf.reduce_mean(tf.abs(w - tf.constant([0.5, 2.0])))",
        "(tf.minimum(w, 0.5) - 1) ** 2  # expect: zero-gradient-op",
    ],
)
def test_a_minimum_is_told_from_a_flat_operation(loss, wrap, tmp_path):
    snippet = f"""
        w = tf.Variable(0.0)
        def step():
            with tf.GradientTape() as tape:
                loss = {loss}
            w.assign_sub(0.5 * tape.gradient(loss, w))
        step = {wrap}(step)
        for _ in range(40):
            step()
        """
    path = write(tmp_path, snippet)
    assert_as_labelled(path, diagnose(path))
