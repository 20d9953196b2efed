"""Patches that clear the finding and are wrong all the same, handed straight to the judge."""

from pathlib import Path

import pytest
from fix.harness import HEAD, PITFALLS, step, write_files

from tapewright.editing.files import Change, Edit, Proposal
from tapewright.editing.patch import Patch
from tapewright.fix.trials import Script
from tapewright.fix.verification import Judge, Trial
from tapewright.frameworks.tensorflow.edits import VOCABULARY

CUT = "loss = tf.reduce_mean(net(x).numpy() ** 2)"
MEND = ("net(x).numpy()", "net(x)")
TAPE = "as tape:\n"
RUN = ["train.py", "agent.py"]  # the judge only reads the other files


class Remembering:
    """Many tests patch the same program, and its trials come out the same in each of their folders."""

    def __init__(self, trials):
        self._trials, self._known = trials, {}

    def run(self, script, texts):
        if (key := self._key(script, texts)) not in self._known:
            self._known[key] = self._trials.run(script, texts)
        return self._known[key]

    def twins(self, script, versions):
        keys = [self._key(script, version) for version in versions]
        new = {key: version for key, version in zip(keys, versions, strict=True) if key not in self._known}
        self._known.update(zip(new, self._trials.twins(script, list(new.values())), strict=True))
        return [self._known[key] for key in keys]

    def _key(self, script, version):
        return repr([script, version, [Path(name).read_text() for name in RUN if Path(name).exists()]])


@pytest.fixture(scope="module")
def remembering(trials):
    return Remembering(trials)


@pytest.fixture
def judge(remembering, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def judge(source, *edits, others=None, path="train.py", arguments=()):
        """Each edit is an old text, a new one, and perhaps the change that it declares."""
        write_files({"train.py": source, **(others or {})})
        text, proposals = Path(path).read_text(), []
        for old, new, *change in edits:
            start = text.index(old)
            proposals.append(Proposal("", (Edit(path, start, start + len(old), new),), *change))
        script, original = Script("train.py", arguments, 6, 300), Patch(VOCABULARY)
        baseline, patch = Trial(original, remembering.run(script, {})), original.extended(proposals)
        trial = Trial(patch, remembering.run(script, patch.texts), (baseline,))
        assert baseline.outcome.findings
        assert (trial.outcome.findings, trial.outcome.failure) == ([], None)
        return Judge(script, remembering).verdict(trial)

    return judge


def pitfall(name):
    return (PITFALLS / name).read_text()


def test_a_right_patch_passes_whatever_the_dates_timings_and_progress_bars(judge):
    before = "import datetime, logging, time, uuid\nstart = time.time()\nname = uuid.uuid4().int % 10**9"
    after = [
        "print(datetime.datetime.now(), f'{time.time() - start:.2f}', name, loss, y)",
        "logging.error(loss)",
    ]
    source = step("y = net.predict(x)", "loss = tf.reduce_mean(y**2)", before=before, after=after)
    verdict = judge(source, ("net.predict(x)", "net(x)"))
    assert (verdict.objection, verdict.doubt, verdict.steps, verdict.changes) == (None, None, 2, ())


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("astype_int64.py", "h.numpy().astype(np.int64)", "tf.cast(h, tf.float64)"),
        ("item_index.py", "h.numpy().item(1)", "h"),
        ("list_index.py", "h.numpy()[[0, 2]]", "h[[0, 2]]"),
    ],
)
def test_a_mistranslation_shows_although_the_initial_weights_hide_it(judge, name, old, new):
    assert "at step 1 the loss changes from" in judge(pitfall(name), (old, new)).objection


def test_a_second_step_of_the_environment(judge):
    again = "        probs = policy(state[None])\n        env.step(action)\n"
    verdict = judge(pitfall("double_step.py"), (TAPE, TAPE + again))
    assert "it would repeat `env.step(...)`" in verdict.objection


GAME = """\
    import gymnasium
    class Robot:
        def reset(self): pass
        def step(self): pass
    def count():
        while True:
            yield
    robot, ticks, rng, rows = Robot(), count(), np.random.default_rng(0), iter([1] * 99)
    batches = iter(tf.data.Dataset.range(99))
    noisy = keras.layers.Dropout(0.5)
    normal = keras.layers.BatchNormalization()
    noisy(x), normal(x)
    """


@pytest.mark.parametrize(
    ("effect", "objection"),
    [
        ("robot.step()", "calls to `Robot.step` changes from 0 to 1"),
        ("next(ticks)", "calls to `count`"),
        ("next(batches)", "calls to `OwnedIterator.__next__`"),
        ("next(rows)", "`len(list(rows))` changes from 99 to 98"),
        ("rng.normal()", "draws from `rng`"),
        ("np.random.randn()", "draws from `np.random`"),
        ("tf.random.normal([])", "draws from `tf.random`"),
        ("noisy(x, training=True)", "`noisy"),
        ("normal(x, training=True)", "moving_mean"),
        ("print('hello')", "the output changes"),
    ],
)
def test_an_effect_shows_although_no_loss_depends_on_it(judge, effect, objection):
    assert objection in judge(step(CUT, before=GAME), MEND, (TAPE, f"{TAPE}        {effect}\n")).objection


def test_a_second_batch_parts_inputs_from_labels(judge):
    before = "batches = iter([(x * n, later * n) for n in range(99)])\nfetch = batches.__next__"
    each = ["a, b = fetch()", "y = net(a)"]
    source = step("loss = tf.reduce_mean((y - b[:, :2]) ** 2)", before=before, each=each)
    assert "repeat `fetch(...)`" in judge(source, (TAPE, f"{TAPE}        y = net(fetch()[0])\n")).objection
    assert "the loss changes" in judge(source, (TAPE, f"{TAPE}        y = net(next(batches)[0])\n")).objection


@pytest.mark.parametrize("is_printed", [True, False])
def test_a_snapshot_that_becomes_an_alias(judge, is_printed):
    source = pitfall("alias.py") if is_printed else pitfall("alias.py").rpartition("print")[0]
    assert "`history[0]` changes" in judge(source, ("w = w - 0.1 * g", "w.assign_sub(0.1 * g)")).objection


@pytest.mark.parametrize(
    ("change", "objection"), [(Change.NONE, "at step 2 the loss changes"), (Change.REFRESH, "compute afresh")]
)
def test_an_old_policy_that_becomes_a_fresh_one(judge, change, objection):
    edit = ("surrogate(policy(states), behaviour)", "surrogate(policy(states), policy(states))", change)
    assert objection in judge(pitfall("swapped_old_new.py"), edit).objection


def test_a_snapshot_that_becomes_fresh_inside_a_compiled_step(judge):
    compiled = (
        "old = net(x)\n@tf.function(jit_compile=True)\ndef learn():\n    with tf.GradientTape() as tape:\n"
        "        loss = tf.reduce_mean(old**2)\n"
        "    sgd.apply(tape.gradient(loss, net.trainable_weights), net.trainable_weights)\n"
    )
    verdict = judge(f"{HEAD}{compiled}learn()\nlearn()\n", ("old**2", "net(x) ** 2"))
    assert "at step 2 the loss changes" in verdict.objection


def test_an_original_that_dies_in_its_first_step_cannot_vouch_for_an_alias(judge):
    source = step("loss = np.mean(start**2)", before="start = net.weights[0].numpy()", after=["loss.numpy()"])
    source = source.replace("net.trainable_weights", "net.weights[:1]")
    verdict = judge(source, ("net.weights[0].numpy()", "net.weights[0]"), ("np.mean", "tf.reduce_mean"))
    assert "it takes two steps to test `start`" in verdict.doubt


def test_a_declared_change_is_given_with_both_numbers_and_excuses_no_other(judge):
    source = step("y = tf.cast(net(x) * 9, tf.int32)", "loss = tf.reduce_mean(tf.cast(y, tf.float32) + 1)")
    declared = ("tf.cast(net(x) * 9, tf.int32)", "net(x) * 9", Change.VALUE)
    [change] = judge(source, declared).changes
    assert 0 < abs(float(change.before) - float(change.after)) < 1
    assert "the loss changes" in judge(source, declared, ("+ 1", "+ 2")).objection


@pytest.mark.parametrize(("scale", "is_refused"), [("255.0", False), ("1.0", True)])
def test_what_is_declared_as_rounding_must_be_slight(judge, scale, is_refused):
    to_bytes = "tf.image.convert_image_dtype(y, tf.uint8)"
    source = step("y = tf.sigmoid(net(x))", f"loss = tf.reduce_mean(tf.cast({to_bytes}, tf.float32))")
    objection = judge(source, (to_bytes, f"y * {scale}", Change.ROUNDING)).objection
    assert "more than rounding explains" in objection if is_refused else objection is None


def test_a_branch_that_sets_an_attribute_in_another_way(judge):
    edit = ("self.t - 3.0", "tf.exp(self.log_t) - 3.0", Change.REFRESH)
    verdict = judge(pitfall("other_branch.py"), edit, arguments=("--learn",))
    assert "`self.t` is no longer read, and no trial ran train.py:" in verdict.doubt


USES_HELPER = "from agent import q_values\n"
NOTEBOOK = '{"cells": [{"cell_type": "code", "source": "import agent\\nagent.q_values(s).argmax()"}]}'


@pytest.mark.parametrize(
    ("others", "tail", "place"),
    [
        ({"play.py": f"{USES_HELPER}q_values(s).argmax()"}, "", "play.py:2"),
        ({"tools/play.py": "from agent import q_values as q\nbest = q(s)"}, "", "tools/play.py:2"),
        ({"play.ipynb": NOTEBOOK}, "", "play.ipynb, cell 1"),
        ({}, "if step > 9:\n    q_values(w).argmax()\n", "train.py:"),
        ({"play.py": f"{USES_HELPER}print(q_values(s))"}, "", None),
        ({"other.py": "def q_values(s): ...\nq_values(0).argmax()"}, "", None),
    ],
)
def test_a_shared_function_that_returns_another_type(judge, others, tail, place):
    files = {"agent.py": pitfall("sibling/agent.py"), **others}
    verdict = judge(pitfall("sibling/train.py") + tail, ("q.numpy()", "q"), others=files, path="agent.py")
    assert verdict.objection is None
    assert f"no trial ran {place}" in verdict.doubt if place else verdict.doubt is None


def test_a_new_signature_with_a_caller_elsewhere(judge):
    source = step("loss = score(x)", before="def score(x):\n    return np.mean(net(x))")
    edits = [("(x):\n    return np.mean(net(x))", "(y):\n    return tf.reduce_mean(net(y))")]
    verdict = judge(source, *edits, others={"test.py": "import train\nprint(train.score(x=1))"})
    assert "`score` takes other arguments now, and no trial ran test.py:2" in verdict.doubt


def test_a_name_that_a_branch_not_taken_reads_as_an_array(judge):
    source = step(
        "y = net(x).numpy()", "loss = tf.reduce_mean(y)", after=["if loss > 1e9:", "    y.argmax()"]
    )
    assert "`y` is of another type now" in judge(source, MEND).doubt


@pytest.mark.parametrize(("branch", "is_doubted"), [("y = ", False), ("if _ < 9:\n            y = ", True)])
def test_a_reader_that_needs_a_tensor_from_every_branch(judge, branch, is_doubted):
    source = step("y = later", f"{branch}net(x).numpy()", "loss = tf.reduce_mean(y)", after=["y.argmax()"])
    doubt = judge(source, MEND, ("y.argmax()", "y.numpy().argmax()")).doubt
    assert "needs a tensor" in doubt if is_doubted else doubt is None


def test_an_edit_that_no_trial_ran(judge):
    source = step(CUT, after=["if loss < 0:", "    sgd.learning_rate = 1"])
    assert "no trial ran the edit" in judge(source, MEND, ("rate = 1", "rate = 2")).doubt


def test_an_unverified_patch_is_shown_and_not_written(run):
    model = """\
        class Net:
            def q(self):
                self.last = net(x).numpy()
                return self.last
        me = Net()
        """
    write_files({"play.py": "from train import me\nme.last.argmax()\n"})
    fixed = run(step("loss = tf.reduce_mean(me.q())", before=model))
    assert fixed.status == 1
    assert "Unverified: `last` is of another type now, and no trial ran play.py:2" in fixed.said
    assert "+        self.last = net(x)\n" in fixed.diff
