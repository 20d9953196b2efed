"""`%load_ext tapewright` and `%%tapewright`, in one real kernel."""

import sys

import nbclient
import nbformat
import pytest


def taped(term):
    return f"with tf.GradientTape() as tape:\n    loss = w * w + {term}\nslope = tape.gradient(loss, w)"


CUT = taped("tf.floor(w)")
CELLS = {
    "before loading": "def older():\n    return tf.floor(w)",
    "load": "%load_ext tapewright",
    "imports": "import keras, tensorflow as tf\nw = tf.Variable(2.0)\nearly = w * w  # <b>",
    "sound": taped("w"),
    "plain": CUT,
    "again": CUT,
    "older": taped("older()"),
    "await": f"import asyncio\nawait asyncio.sleep(0)\n{CUT}",
    "time": f"%%time\n{CUT}",
    "capture": f"%%capture\n{CUT}",
    "magic": f"%%tapewright\n{CUT}",
    "magic over time": f"%%tapewright\n%%time\n{CUT}",
    "time over magic": f"%%time\n%%tapewright\n{CUT}",
    "magic over capture": f"%%tapewright\n%%capture\n{CUT}",
    "capture over magic": f"%%capture kept\n%%tapewright\n{CUT}",
    "captured": "kept.show()",
    "silenced": taped("tf.floor(w)  # tapewright: ignore"),
    "loss": "def hard(y, guess):\n    return tf.abs(tf.round(guess) - y)",
    "model": "net = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])\nnet.compile('sgd', hard)",
    "fit": "net.fit(tf.ones((2, 1)), tf.ones((2, 1)), verbose=0)",
    "picture": "%%tapewright\n" + taped("tf.floor(w)").replace("w * w", "early"),
    "result": f"%%tapewright\n{taped('w')}\nfloat(slope)",
    "stacked result": "%%tapewright\n%%time\n6 * 7",
    "semicolon": "%%tapewright\n6 * 7;  # hush",
    "stacked semicolon": "%%tapewright\n%%time\n6 * 7;",
    "raises": "%%tapewright\n1 / 0",
    "syntax": "def",
    "reload": "%reload_ext tapewright",
    "reloaded": CUT,
    "unload": "%unload_ext tapewright",
    "unloaded": CUT,
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS.values()])
    resources = {"metadata": {"path": str(tmp_path_factory.mktemp("kernel"))}}
    nbclient.NotebookClient(notebook, kernel_name="python3", allow_errors=True, resources=resources).execute()
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


def shown(outputs, kind="display_data", form="text/plain"):
    return [output.data[form] for output in outputs if output.output_type == kind]


def errors(outputs):
    return [output.ename for output in outputs if output.output_type == "error"]


def place(name, code):
    line, text = next((n, text) for n, text in enumerate(CELLS[name].split("\n"), 1) if code in text)
    where = f"In:cell {list(CELLS).index(name) + 1}:{line}:"
    if sys.version_info < (3, 11) and "%%time" in CELLS[name]:  # such code has lost its columns
        return where
    return f"{where}{text.index(code) + 1}\n"


@pytest.mark.parametrize(
    "name",
    [
        *("plain", "again", "await", "time", "capture", "reloaded"),
        *("magic", "magic over time", "time over magic", "magic over capture"),
    ],
)
def test_a_cut_is_shown_once_and_where_it_was_typed(outputs, name):
    (text,) = shown(outputs[name])
    assert place(name, "tf.floor(w)") in text
    assert errors(outputs[name]) == []
    assert ("%%time" in CELLS[name]) == any("Wall time" in each.get("text", "") for each in outputs[name])


@pytest.mark.parametrize("name", ["load", "imports", "sound", "silenced", "model", "unload", "unloaded"])
def test_a_cell_without_a_fault_is_left_alone(outputs, name):
    assert (shown(outputs[name]), errors(outputs[name])) == ([], [])


def test_the_cell_that_fails_explains(outputs):
    (text,) = shown(outputs["fit"])
    assert errors(outputs["fit"]) == ["ValueError"]
    assert place("loss", "tf.round") in text


def test_a_cell_from_before_loading_is_named(outputs):
    assert place("before loading", "tf.floor") in shown(outputs["older"])[0]


def test_capture_takes_the_output_of_the_magic(outputs):
    assert shown(outputs["capture over magic"]) == []
    assert place("capture over magic", "tf.floor") in shown(outputs["captured"])[0]


def test_the_picture_spans_cells_and_keeps_source_as_text(outputs):
    (text,), (page,) = shown(outputs["picture"]), shown(outputs["picture"], form="text/html")
    assert place("imports", "w * w") in text
    assert "<svg" in page
    assert "# &lt;b&gt;" in page


def test_the_magic_speaks_of_a_sound_cell_too(outputs):
    assert "No fault found. 1 gradient call" in shown(outputs["result"])[0]


@pytest.mark.parametrize(
    ("name", "results"),
    [("result", ["5.0"]), ("stacked result", ["42"]), ("semicolon", []), ("stacked semicolon", [])],
)
def test_the_last_value_is_the_result_unless_a_semicolon_follows(outputs, name, results):
    assert (shown(outputs[name], "execute_result"), errors(outputs[name])) == (results, [])


def test_errors_stay_the_cells_own(outputs):
    assert errors(outputs["raises"]) + errors(outputs["syntax"]) == ["ZeroDivisionError", "SyntaxError"]
