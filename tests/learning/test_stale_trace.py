import gc
import weakref

import keras
import tensorflow as tf
from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_run

import tapewright

RULE = "stale-trace"


@each_program_of(RULE)
def test_each_program_is_as_labelled(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path)


def test_the_finding_gives_both_values(tmp_path):
    (warning,) = said_by_run(RULE, "a global rate that the loop decays", tmp_path)
    assert warning.level == "warning"
    assert warning.message == "a compiled function keeps the old value of `rate`"
    assert warning.label == "this changes it to 0.5, and the old trace is run again"
    assert [step.message for step in warning.related] == [
        "this was read once, while the function was traced, as 1",
        "so training goes on with 1",
    ]


def test_a_trace_keeps_no_model_alive():
    def train():
        layer = keras.layers.Dense(1)

        @tf.function
        def step():
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(layer(tf.ones((1, 2))))
            return tape.gradient(loss, layer.kernel)

        step()
        return weakref.ref(layer)

    with tapewright.trace():
        layer = train()
        gc.collect()
        assert layer() is None
