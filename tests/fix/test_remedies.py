"""The edits alone, for findings placed by hand: «the cut» and ⟦a related span⟧. Nothing is run."""

import re
import shutil
import subprocess
from pathlib import Path
from textwrap import dedent

import pytest

from tapewright.editing.files import Edit, Proposal
from tapewright.editing.patch import Patch
from tapewright.errors import UsageError
from tapewright.findings import Finding, Location, Related
from tapewright.fix.proposing import propose
from tapewright.fix.trials.outcome import Outcome
from tapewright.frameworks.tensorflow.edits import VOCABULARY

IMPORTS = "import numpy as np\nimport tensorflow as tf\nnp.seterr()\n"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def patches(rule, marked, encoding="utf-8", symptom="none"):
    def unmarked(text):
        return re.sub("[«»⟦⟧]", "", text)

    def position(offset):
        lines = unmarked(marked[:offset]).split("\n")
        return len(lines), len(lines[-1]) + 1

    def spans(pattern):
        found = re.finditer(pattern, marked, re.DOTALL)
        return [Location("a.py", *position(match.start()), *position(match.end())) for match in found]

    Path("a.py").write_bytes(unmarked(marked).encode(encoding))
    story = tuple(Related("", span) for span in spans("⟦.*?⟧"))
    finding, start = Finding(rule, symptom, "", "", "", spans("«.*?»")[0], (), story), Patch(VOCABULARY)
    return [start.extended([proposal]) for proposal in propose(finding, start, Outcome(main="a.py"))]


def mended(rule, marked):
    return [patch.texts["a.py"].removeprefix(IMPORTS) for patch in patches(rule, IMPORTS + dedent(marked))]


def test_readers_off_the_way_to_the_loss_still_get_arrays():
    [after] = mended(
        "host-escape",
        """\
        q = «net(x).numpy()»
        best = q.argmax()
        loss = tf.reduce_mean(q)
        tape.gradient(loss, w)
        print(q, float(loss))
        """,
    )
    assert after.split("\n")[:3] == ["q = net(x)", "best = q.numpy().argmax()", "loss = tf.reduce_mean(q)"]
    assert after.endswith("print(q.numpy(), float(loss))\n")


def test_a_longer_helper_stays_as_it_was_for_its_other_callers():
    [after] = mended(
        "host-escape",
        """\
        def values(s):
            s = s / 255
            return «net(s).numpy()»
        goal = r + values(s2).max()
        loss = (goal - ⟦values(s)⟧) ** 2
        tape.gradient(loss, w)
        """,
    )
    assert after == dedent(
        """\
        def values(s, as_tensor=False):
            s = s / 255
            if as_tensor:
                return net(s)
            return net(s).numpy()
        goal = r + values(s2).max()
        loss = (goal - values(s, as_tensor=True)) ** 2
        tape.gradient(loss, w)
        """
    )


def test_a_formula_with_two_escapes_gives_both_readings():
    assert mended("host-escape", "def f(a, b):\n    return np.sum(«a.numpy()» - b.numpy())\n") == [
        "def f(a, b):\n    return tf.reduce_sum(a - b.numpy())\n",
        "def f(a, b):\n    return tf.reduce_sum(a - b)\n",
    ]


def test_a_second_escape_that_the_value_meets_gives_a_rival():
    source = "def f(a, b):\n    u = {}\n    v = {}\n    return tf.norm(u - v)\n"
    assert mended("predict", source.format("net.predict(a)", "«net.predict(b)»")) == [
        source.format("net.predict(a)", "net(b)"),
        source.format("net(a)", "net(b)"),
    ]


def test_a_copy_that_becomes_the_target_stays_an_array():
    source = "def f(s):\n    q = {}\n    goal = {}.copy()\n    goal[:, 0] = r\n    return mse(goal, q)\n"
    assert mended("predict", source.format("«net.predict(s)»", "q")) == [source.format("net(s)", "q.numpy()")]


def test_numpy_function_becomes_a_call():
    source = "def f(a):\n    return np.exp(a).sum()\ny = «tf.numpy_function(f, [x], tf.float32)»\n"
    assert mended("host-function", source) == ["def f(a):\n    return tf.reduce_sum(tf.exp(a))\ny = f(x)\n"]


def test_the_files_own_name_for_tensorflow_is_used_and_a_missing_import_is_added():
    body = "def f(y):\n    return «np.sum(y)»\n"
    [patch] = patches("host-escape", f"import numpy as np\nimport tensorflow\n{body}")
    assert patch.texts["a.py"] == "import tensorflow\ndef f(y):\n    return tensorflow.reduce_sum(y)\n"
    [patch] = patches("host-escape", f"import numpy as np\n{body}")
    assert patch.texts["a.py"] == "import tensorflow as tf\ndef f(y):\n    return tf.reduce_sum(y)\n"


def test_comments_outlive_the_code_around_them():
    source = "y = «tf.Variable(  # why\n    x * 2\n)»  # kept\n"
    assert mended("variable-copy", source) == ["# why\ny = x * 2  # kept\n"]
    assert mended("variable-copy", "y = «tf.Variable(y)»  # note\nz = 1\n") == ["# note\nz = 1\n"]


def test_moved_lines_take_their_comments_and_leave_their_strings_alone():
    source = "with T() as t:\n\ty = f(x)\n# mean\nz = «g(y, '''a\n b''')»  # z\n⟦t.gradient(z, w)⟧\n"
    assert mended("outside-tape", source) == [
        "with T() as t:\n\ty = f(x)\n\t# mean\n\tz = g(y, '''a\n b''')  # z\nt.gradient(z, w)\n"
    ]


@pytest.mark.parametrize("between", ["print(y)", "x = x + 1", "env.step(0)"])
def test_work_that_cannot_wait_for_the_tape_is_recorded_where_it_stands(between):
    source = f"y = «net(x)»\n{between}\nwith T() as t:\n  t.watch(w)\n  z = y * y\n⟦t.gradient(z, w)⟧\n"
    assert mended("outside-tape", source) == [
        f"with T() as t:\n  t.watch(w)\n  y = net(x)\n{between}\nwith t:\n  z = y * y\nt.gradient(z, w)\n"
    ]


ONCE = """\
net = make()
def draw(x):
    return x + tf.random.normal([])
def double(x):
    return 2 * x
y = «{}»
for _ in steps:
    {}
    with T() as t:
        z = y * y
    ⟦t.gradient(z, w)⟧
"""


@pytest.mark.parametrize("work", ["net(x)", "tf.exp(double(w)).numpy().sum()"])
def test_work_that_was_done_once_moves_into_the_loop(work):
    [after] = mended("outside-tape", ONCE.format(work, "pass"))
    assert f"    with T() as t:\n        y = {work}\n" in after
    assert after.count(work) == 1


@pytest.mark.parametrize(
    ("work", "meanwhile"),
    [
        ("net(next(batches))", "pass"),
        ("net(memory.sample(8))", "pass"),
        ("net(draw(x))", "pass"),
        ("net(x) * np.random.rand()", "pass"),
        ("tf.identity(w)", "pass"),
        ("net(x)", "x = x + 1"),
    ],
)
def test_an_effect_a_copy_or_a_changing_input_keeps_it_out_of_the_loop(work, meanwhile):
    assert mended("outside-tape", ONCE.format(work, meanwhile)) == []


def test_an_attribute_that_a_later_method_keeps_is_a_snapshot():
    source = "class A:\n def keep(self):\n  self.old = «self.w + 1»\n def loss(self):\n  return self.old\n"
    assert mended("outside-tape", source) == []


def test_statements_that_share_a_line_are_not_moved():
    assert (
        mended("outside-tape", "y = «net(x)»; n = 1\nwith T() as t:\n    z = y\n⟦t.gradient(z, w)⟧\n") == []
    )


@pytest.mark.parametrize(
    ("rule", "before", "after"),
    [
        ("unwatched", "«w -= 0.1 * g»", "w.assign_sub(0.1 * g)"),
        ("unwatched", "w = «tf.Variable(a + b) * 0.1»", "w = tf.Variable((a + b) * 0.1)"),
        ("integer-cast", "x = «tf.constant([1, -2])»", "x = tf.constant([1.0, -2.0])"),
        ("discarded-result", "«steps.write(i, x)»", "steps = steps.write(i, x)"),
        ("variable-copy", "«v.assign(x)»\ny = v * 2", "v.assign(x)\ny = x * 2"),
        ("wrong-sources", "«⟦t.gradient(m.weights, y)⟧»", "t.gradient(y, m.weights)"),
        (
            "zero-gradient-op",
            'm = Sequential([«Dense(1, "softmax")»])',
            'm = Sequential([Dense(1, "sigmoid")])',
        ),
        (
            "unwatched",
            "with «T(watch_accessed_variables=False)» as t:\n    y = m(x)\n⟦t.gradient(y, m.weights)⟧",
            "with T(watch_accessed_variables=True) as t:\n    y = m(x)\nt.gradient(y, m.weights)",
        ),
        (
            "wrong-sources",
            "pi, slow = mlp(3), mlp(3)\nwith T() as t:\n    y = q(«slow(s)»)\n⟦t.gradient(y, pi.weights)⟧",
            "pi, slow = mlp(3), mlp(3)\nwith T() as t:\n    y = q(pi(s))\nt.gradient(y, pi.weights)",
        ),
    ],
)
def test_small_remedies(rule, before, after):
    assert mended(rule, before) == [after]


SCORED = "net = Dense(1, 'sigmoid')\ndef loss(y, p):\n    hit = {}\n    return {}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("«tf.round(p)»", "p"),
        ("«tf.round(tf.clip_by_value(y * p, 0, 1))»", "tf.clip_by_value(y * p, 0, 1)"),
        ("tf.cast(«p > 0.5», tf.float32)", "tf.cast(p, tf.float32)"),
        ("tf.cast(tf.not_equal(«p > 0.5», y > 0.5), tf.float32)", "tf.cast(tf.abs(p - y), tf.float32)"),
        ("tf.cast(«tf.round(p)» == y, tf.float32)", "tf.cast((1.0 - tf.abs(p - y)), tf.float32)"),
        ("tf.one_hot(«tf.argmax(p, -1)», 3)", "tf.nn.softmax(p)"),
    ],
)
def test_a_decision_that_is_only_counted_becomes_its_probability(before, after):
    count = "tf.reduce_sum(hit * y)"
    assert mended("no-gradient-op", SCORED.format(before, count)) == [SCORED.format(after, count)]


@pytest.mark.parametrize(
    ("decision", "result", "choices"),
    [
        ("«tf.round(p * 255)»", "tf.reduce_sum(hit)", 2),
        ("«tf.round(p)»", "tf.reduce_sum(decode(hit))", 2),
        ("«tf.round(p)»", "tf.reduce_sum(hit), tf.equal(hit, y)", 2),
        ("tf.cast(«p > 0.9», tf.float32)", "tf.reduce_sum(hit)", 0),
        ("tf.one_hot(«tf.argmax(p, -1)», 3)", "tf.reduce_sum(judge(hit))", 0),
        ("tf.one_hot(«tf.argmin(p, -1)», 3)", "tf.reduce_sum(hit)", 0),
        (
            "tf.one_hot(«tf.argmax(p, -1)», 3)",
            "tf.reduce_sum(hit) + f(tf.nn.softmax(y), from_logits=True)",
            2,
        ),
    ],
)
def test_any_other_decision_is_left_to_the_user(decision, result, choices):
    assert len(mended("no-gradient-op", SCORED.format(decision, result))) == choices


def test_a_count_that_is_also_a_metric_is_left_to_the_user():
    source = SCORED.format("«tf.round(p)»", "tf.reduce_sum(hit)") + "def f1(y, p):\n    return loss(y, p)\n"
    assert len(mended("no-gradient-op", source + "net.compile(loss=f1)")) == 1
    assert len(mended("no-gradient-op", source + "net.compile(loss=f1, metrics=[f1])")) == 2


def test_only_a_stored_value_that_meets_no_live_one_is_replaced():
    source = """\
        def collect(s):
            mean, spread = «net(s)»
            return {"mean": mean, "old": spread}
        def learn(batch):
            with T() as t:
                mean, sd = net(batch["s"])
                ratio = sd / batch["old"]
                bonus = batch["old"] + 1
            ⟦t.gradient(ratio + bonus, w)⟧
        """
    [patch] = patches("outside-tape", dedent(source), symptom="silent")
    assert 'ratio = sd / batch["old"]\n        bonus = sd + 1\n' in patch.texts["a.py"]


BYTES = "tf.image.convert_image_dtype({}, tf.uint8)"


@pytest.mark.parametrize(
    ("use", "after"),
    [
        (f"tf.image.psnr({BYTES.format('y')}, b, 255)", ["b = p * 255.0\ntf.image.psnr(y * 255.0, b, 255)"]),
        (
            "tf.image.convert_image_dtype(b, tf.float32)",
            ["b = tf.quantization.fake_quant_with_min_max_args(p, min=0.0, max=1.0)\nb"],
        ),
        ("tf.image.psnr(y, b, 255)", []),
        ("tf.io.encode_png(b)", []),
    ],
)
def test_an_image_stays_in_floats_unless_its_bytes_are_needed(use, after):
    assert mended("integer-cast", f"b = «{BYTES.format('p')}»\n{use}") == after


def test_weights_that_are_assigned_one_by_one_are_handed_to_the_call():
    source = "for v, w in zip(net.weights, new):\n    {}\ny = {}"
    assert mended("variable-copy", source.format("«v.assign(w)»", "net(x, training=True)")) == [
        source.format("v.assign(w)", "net.stateless_call(new, [], x, training=True)[0]")
    ]


def test_state_is_carried_through_every_turn_of_a_loop():
    source = "{}with T() as t:\n    for u in inputs:\n        {}\n        total += {}\n{}"
    before = source.format("", "«v.assign(k * v + u)»", "v", "⟦t.gradient(total, k)⟧")
    update = "v_now = k * v_now + u\n        v.assign(v_now)"
    assert mended("variable-copy", before) == [
        source.format("v_now = tf.identity(v)\n", update, "v_now", "t.gradient(total, k)")
    ]


def test_a_variable_that_outlives_a_step_stays_a_variable():
    source = "v = tf.Variable(x)\nfor _ in steps:\n    with T():\n        «v[0].assign(y)»"
    assert mended("variable-copy", source) == []


def test_an_array_that_outlives_a_step_is_not_filled_with_tensors():
    source = "a = np.zeros(3)\nfor i in steps:\n    with T():\n        «a[i] = y»\n    t.gradient(f(a), w)"
    assert mended("host-escape", source) == []


def test_the_forward_pass_reads_the_source_and_not_the_array_behind_it():
    source = "x = {}\nwith T() as t:\n    y = net({})\n{}"
    assert mended("wrong-sources", source.format("«tf.constant(a)»", "a", "⟦t.gradient(y, x)⟧")) == [
        source.format("tf.constant(a)", "x", "t.gradient(y, x)")
    ]


def test_a_source_that_is_written_twice_is_computed_once():
    source = "y = f(x + d)\n{}⟦t.gradient(y, «x + d»)⟧"
    assert mended("wrong-sources", source.format("")) == [
        "source = x + d\ny = f(source)\nt.gradient(y, source)"
    ]
    assert mended("wrong-sources", source.format("d = 2\n")) == []


def test_an_attribute_derived_once_is_computed_where_it_is_used():
    layer = "class L:\n    def build(self):\n        {}\n    def call(self, x):\n        return x @ {}\n"
    source = layer.format("self.m = «self.w + 1»", "self.m")
    assert mended("outside-tape", source) == [layer.format("pass", "(self.w + 1)")]


@pytest.mark.parametrize(
    ("encoding", "head", "newline"),
    [("utf-8-sig", "", "\r\n"), ("latin-1", "# coding: latin-1\n", "\n"), ("utf-8", "", "\r\n")],
)
def test_writing_keeps_encoding_line_ends_and_mode(encoding, head, newline):
    source = f"{head}with «T()» as t:\n\té = f(x)  # ü\n⟦t.gradient(é, x)⟧".replace("\n", newline)
    [patch] = patches("unwatched", source, encoding)
    Path("a.py").chmod(0o751)
    patch.write()
    wanted = f"{head}with T() as t:\n\tt.watch(x)\n\té = f(x)  # ü\nt.gradient(é, x)".replace("\n", newline)
    assert Path("a.py").read_bytes() == wanted.encode(encoding)
    assert Path("a.py").stat().st_mode & 0o777 == 0o751
    assert [path.name for path in Path().iterdir()] == ["a.py"]


def test_a_link_stays_a_link():
    Path("a.py").symlink_to("real.py")
    patches("variable-copy", "y = «tf.Variable(x)»\n")[0].write()
    assert Path("a.py").is_symlink()
    assert Path("real.py").read_text() == "y = x\n"


def test_a_file_edited_meanwhile_is_not_overwritten():
    [patch] = patches("variable-copy", "y = «tf.Variable(x)»\n")
    Path("a.py").write_text("newer = 1\n")
    with pytest.raises(UsageError, match="changed while"):
        patch.write()
    assert Path("a.py").read_text() == "newer = 1\n"


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
@pytest.mark.parametrize("name", ["my train.py", 'a "b"\tc.py', "é.py"])
def test_patch_reads_the_diff_whatever_the_name_and_encoding(name):
    source = "# coding: latin-1\r\né = 1\r\ny = {}"
    Path(name).write_bytes(source.format(1).encode("latin-1"))
    end = len(source.format(1))
    diff = b"".join(Patch(VOCABULARY).extended([Proposal("", (Edit(name, end - 1, end, "2"),))]).diff())
    subprocess.run(["patch", "-p0", "--batch", "--binary"], input=diff, check=True)
    assert Path(name).read_bytes() == source.format(2).encode("latin-1")
