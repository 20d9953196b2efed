"""`tapewright.testing`, the pytest plugin and the cell magic."""

import subprocess
import sys
import textwrap

import keras
import nbclient
import nbformat
import pytest
import tensorflow as tf

import tapewright
from tapewright.testing import GradientError, assert_does_not_reach, assert_reaches

X = [[1.0, 2.0]]


@pytest.fixture
def nets():
    return [keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]) for _ in range(2)]


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_a_sound_loss_passes_both_probes_and_is_no_finding(nets, wrap):
    online, target = nets

    @wrap
    def loss():
        return tf.reduce_mean((online(tf.constant(X)) - tf.stop_gradient(target(tf.constant(X)))) ** 2)

    with tapewright.trace() as report:
        assert_reaches(loss, online.trainable_weights)
        assert_does_not_reach(loss, target.weights)
    assert report.findings == []
    with pytest.raises(GradientError, match=r"has a gradient for `.*kernel`, `.*bias`"):
        assert_does_not_reach(loss, online.weights)
    with pytest.raises(GradientError, match=r"error\[stop-gradient\]"):
        assert_reaches(loss, target.weights)


def test_the_error_carries_the_diagnosis(nets):
    with pytest.raises(GradientError) as caught:
        assert_reaches(lambda: tf.reduce_mean(nets[0](tf.constant(X)).numpy()), nets[0].weights)
    (finding,) = caught.value.findings
    assert (finding.rule, finding.location.path.endswith("test_ways_in.py")) == ("host-escape", True)


def test_a_dead_term_fails():
    w = tf.Variable(2.0)
    with pytest.raises(GradientError, match="a term of the loss trains nothing"):
        assert_reaches(lambda: w * w + tf.floor(w), w)


def test_variables_may_be_made_by_the_loss():
    layer = keras.layers.Dense(1)
    with pytest.raises(ValueError, match="is the model built"):
        assert_reaches(lambda: layer(tf.constant(X)), layer.trainable_weights)
    assert_reaches(lambda: layer(tf.constant(X)), lambda: layer.trainable_weights)


def pytest_in(folder, tests, *options):
    (folder / "test_mine.py").write_text(textwrap.dedent(tests))
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_the_plugin_fails_every_test_that_cuts_a_gradient(tmp_path):
    tests = """
        import pytest, tensorflow as tf
        from tapewright.testing import assert_does_not_reach
        w = tf.Variable(1.0)

        @tf.function
        def step(cut):
            with tf.GradientTape() as tape:
                loss = w * w + (tf.round(w) if cut else w)
            return tape.gradient(loss, w)

        @pytest.mark.parametrize("cut", [False, True, 1])
        def test_step(cut):
            step(bool(cut))

        def test_probe():
            assert_does_not_reach(lambda: tf.round(w), [w])
        """
    output = pytest_in(tmp_path, tests, "--tapewright")
    assert "2 failed, 2 passed" in output
    assert "error[no-gradient-op]: a term of the loss trains nothing" in output


def test_the_plugin_costs_nothing_when_off(tmp_path):
    tests = """
        import sys
        def test_nothing_is_loaded():
            assert "tapewright.pytest_plugin" in sys.modules
            assert not {"tapewright.record", "tensorflow"} & set(sys.modules)
        """
    assert "1 passed" in pytest_in(tmp_path, tests)


def test_the_magic_in_a_real_kernel(tmp_path):
    taped = "%%tapewright\nwith tf.GradientTape() as tape:\n    loss = "
    cells = [
        "%load_ext tapewright",
        "import tensorflow as tf\nw = tf.Variable(2.0)\nearly = w * w  # <b>",
        taped + "early + tf.floor(w)\nslope = tape.gradient(loss, w)",
        taped + "w * w\nfloat(tape.gradient(loss, w)), slope",
        "%%tapewright\n1 / 0",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    resources = {"metadata": {"path": str(tmp_path)}}
    nbclient.NotebookClient(notebook, kernel_name="python3", allow_errors=True, resources=resources).execute()
    broken, sound, failing = ({out.output_type: out for out in cell.outputs} for cell in notebook.cells[2:])
    text, page = (broken["display_data"].data[kind] for kind in ("text/plain", "text/html"))
    assert "In:cell 2:3:9" in text
    assert "In:cell 3:3:" in text
    assert "<svg" in page
    assert "# &lt;b&gt;" in page
    assert "No fault found. 1 gradient call" in sound["display_data"].data["text/plain"]
    assert sound["execute_result"].data["text/plain"] == "(4.0, None)"
    assert failing["error"].ename == "ZeroDivisionError"
