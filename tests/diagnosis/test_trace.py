"""`trace()`: what it leaves behind, what it keeps, and what it does when it fails."""

import contextlib
import gc
import sys
import traceback
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from corpus.programs import output_of
from diagnosis.harness import diagnose, write

import tapewright
from tapewright.frameworks import FRAMEWORKS
from tapewright.frameworks.tensorflow.recording import buffer_slot, internals
from tapewright.record import Session, StopProgram, examiner, history
from tapewright.record.values import Value

BROKEN = """
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(net(x).numpy()){}
    tape.gradient(loss, weights)
    """


def cut_gradient():
    w = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        loss = tf.round(w)
    return tape.gradient(loss, w)


def snapshot():
    modules = [module for name, module in sys.modules.items() if name.startswith("tensorflow.python.")]
    owners = [tf.GradientTape, keras.Model, keras.Layer, keras.Operation, keras.Optimizer, keras.Metric, tf]
    owners += [value[0] for value in vars(internals).values() if isinstance(value, tuple)]
    functions = [
        {k: v for k, v in vars(o).items() if callable(v) or type(v) is property} for o in owners + modules
    ]
    slot = buffer_slot._find_slot(internals.EagerTensor).value
    return functions, slot, list(internals.thread_op_callbacks()), list(sys.meta_path)


def test_tensorflow_is_left_as_it_was_found():
    cut_gradient()
    before = snapshot()
    with contextlib.suppress(ZeroDivisionError), tapewright.trace():
        cut_gradient()
        assert snapshot() != before
        _ = 1 / 0
    assert snapshot() == before


def test_traces_nest():
    with tapewright.trace() as outer:
        with tapewright.trace() as inner:
            cut_gradient()
        cut_gradient()
    assert (len(inner.findings), inner.gradient_calls) == (1, 1)
    assert (outer.findings, outer.gradient_calls) == (inner.findings, 2)


@pytest.mark.skipif(
    sys.version_info < (3, 11), reason="there a re-raise restores the frames; `run` trims them"
)
def test_the_programs_own_errors_show_none_of_our_frames():
    with tapewright.trace(), pytest.raises(ValueError, match="Passed in object") as caught:
        tf.GradientTape().watch("text")
    assert "capture" not in "".join(traceback.format_tb(caught.tb))


def test_arrays_and_buffers_behave_as_before():
    def behaviour():
        tensor = tf.constant([1.0, 2.0])
        array, words = np.asarray(tensor), np.array(tf.constant(["a"]))
        return array.tolist(), array.flags.writeable, bytes(memoryview(tensor)), words.tolist()

    with tapewright.trace():
        traced = behaviour()
    assert traced == behaviour()


def test_a_failure_of_ours_is_reported_once_and_spares_the_program(monkeypatch, capsys):
    monkeypatch.setattr(examiner, "diagnose", lambda *_, **__: 1 / 0)
    w = tf.Variable(3.0)
    with tapewright.trace() as report:
        for _ in range(4):
            with tf.GradientTape() as tape:
                loss = w * w
            assert float(tape.gradient(loss, w)) == 6
    assert capsys.readouterr().err.count("tapewright failed") == 1
    (note,) = report.not_checked
    assert "ZeroDivisionError" in note.reason


def test_a_hook_that_fails_its_check_costs_only_itself(monkeypatch):
    monkeypatch.setattr(buffer_slot, "_TP_AS_BUFFER", 4)
    with tapewright.trace() as report:
        cut_gradient()
    assert [finding.rule for finding in report.findings] == ["no-gradient-op"]
    (note,) = report.not_checked
    assert "cannot see values that NumPy reads directly" in note.reason


def test_a_function_traced_earlier_is_unseen_and_not_clean():
    w = tf.Variable(1.0)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = w * w
        return tape.gradient(loss, w)

    step()
    with tapewright.trace() as report:
        step()
    (note,) = report.not_checked
    assert "traced before recording began" in note.reason
    assert [site.verdict for site in report.sites] == ["unknown"]


def test_each_fit_has_a_verdict_though_only_the_first_traces(tmp_path):
    fits = "net.compile('sgd', 'mse')" + "\nnet.fit(x, y, batch_size=1, verbose=0)" * 2
    first, second = diagnose(write(tmp_path, fits)).sites
    assert (first.verdict, second.verdict) == ("reaches", "reaches")
    assert second.location.line == first.location.line + 1


def test_a_none_that_the_record_cannot_explain_is_unknown():
    w = tf.Variable(1.0)
    with tapewright.trace() as report:
        with tf.GradientTape() as tape, tf.init_scope():  # which pauses the tape unseen
            loss = w * w
        assert tape.gradient(loss, w) is None
    assert [site.verdict for site in report.sites] == ["unknown"]


def test_every_run_of_a_compiled_step_counts(tmp_path):
    fit = "net.compile('sgd', 'mse')\nfor _ in range(2): net.fit(x, y, batch_size=1, verbose=0)"
    assert diagnose(write(tmp_path, fit)).gradient_calls == 16


def test_two_gradients_in_a_step_are_one_step():
    w, finished = tf.Variable(1.0), 0
    with pytest.raises(StopProgram), Session(FRAMEWORKS, max_steps=3):  # noqa: PT012
        while True:
            with tf.GradientTape(persistent=True) as tape:
                loss = w * w
            tape.gradient(loss, w)
            tape.gradient(loss, w)
            finished += 1
    assert finished == 3


def test_no_tensor_is_kept_alive():
    w = tf.Variable(1.0)
    with tapewright.trace():
        with tf.GradientTape() as tape:
            inner = w * 2
            loss = inner * float(inner)
        tape.gradient(loss, w)
        reference = weakref.ref(inner)
        del inner
        assert reference() is None


@pytest.mark.parametrize("with_tape", [False, True])
def test_the_record_does_not_grow(monkeypatch, with_tape):
    monkeypatch.setattr(history, "RECENT_NODES", 100)
    w, average, state = tf.Variable(0.5), tf.Variable(0.0, trainable=False), tf.constant(1.0)

    def nodes_after(steps):
        nonlocal state
        for _ in range(steps):
            with tf.GradientTape() if with_tape else tf.name_scope("rollout") as tape:
                state = tf.tanh(state * w) + float(state)
            average.assign(0.9 * average + state)
            if with_tape:
                tape.gradient(state, w)
        gc.collect()
        return sum(isinstance(thing, Value) for thing in gc.get_objects())

    with tapewright.trace():
        assert nodes_after(100) + 400 > nodes_after(500)


def test_a_comment_silences_its_own_rule_only(tmp_path):
    assert diagnose(write(tmp_path, BROKEN.format("  # tapewright: ignore[host-escape]"))).findings == []
    assert diagnose(write(tmp_path, BROKEN.format("  # tapewright: ignore[predict]"))).findings != []


def test_settings_silence_a_rule(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.tapewright]\nignore = ["host-escape"]')
    assert diagnose(write(tmp_path, BROKEN.format(""))).findings == []


def test_the_flowchart_marks_the_cut_and_measures_each_gradient(tmp_path):
    program = """
        head = mlp(inputs=1)
        with tf.GradientTape() as tape:
            hard = tf.round(net(x))
            loss = tf.reduce_mean(head(hard))
        print(float(tape.gradient(loss, weights + head.trainable_weights)[-1][0]))
        """
    with Session(FRAMEWORKS, draws=True) as session:
        last_bias = float(output_of(write(tmp_path, program)))
    (chart,) = session.report.flowcharts
    (cut,) = [box for box in chart.boxes if box.cut]
    assert (cut.cut, cut.title) == ("no-gradient-op", "hard = tf.round(net(x))")
    assert [gradient.state for gradient in chart.gradients] == ["none"] * 4 + ["flows"] * 4
    assert chart.gradients[-1].norm == last_bias
    assert [box.live for box in chart.boxes if box.kind == "variables"] == [False, False, True, True]
    assert {tail for tail, _ in chart.arrows} == set(range(len(chart.boxes) - 1))
