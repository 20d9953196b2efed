"""`fix` on programs whose gradients flow: what it writes, what it only mentions, and what it refuses."""

from dataclasses import replace

import pytest
from fix.harness import HEAD, step

from tapewright.editing.files import Change
from tapewright.editing.patch import Patch
from tapewright.findings import Finding, Location
from tapewright.fix.trials.outcome import Measure, Outcome
from tapewright.fix.twins.comparison import differences
from tapewright.fix.twins.record import Record, Stretch
from tapewright.fix.verification import Trial
from tapewright.fix.verification.allowances import account
from tapewright.frameworks.tensorflow.edits import VOCABULARY

TABLE = "loss = tf.reduce_mean((net(x)[:, :1] - reward) ** 2)"


def test_a_warning_is_mended_and_the_change_is_told(run):
    fixed = run(step(TABLE))
    assert fixed.status == 0
    assert "(net(x)[:, :1][:, 0] - reward)" in fixed.text
    assert "at step 1 the loss changes from" in fixed.said
    assert "Over 2 steps, it reads the same data and makes the same draws" in fixed.said


def test_a_patch_for_a_cut_only_mentions_the_warning_that_it_uncovers(run):
    source = step(TABLE.replace("net(x)", "net.predict(x)"))
    fixed = run(source)
    assert fixed.text == step(TABLE)
    assert "broadcast-loss" in fixed.said.partition("The patch leaves this as it is")[2]


def test_a_warning_with_no_edit_leaves_the_status_as_it_is(run):
    source = step("loss = tf.reduce_mean((2 * tf.tanh(net(x)) - 9 * (1 + x[:, :2] ** 2)) ** 2)")
    fixed = run(source)
    assert (fixed.status, fixed.text) == (0, source)
    assert "No safe edit was found for unreachable-target" in fixed.said
    assert "No fault found" not in fixed.said


def test_a_late_nan_is_mended_in_a_trial_that_runs_as_far(run):
    forward = ["z = net(x) * (1e4 if _ == 5 else 1)", "p = tf.nn.softmax(z)", "loss = p * tf.math.log(p)"]
    fixed = run(step(*forward, repeats="range(7)"), steps=9)
    assert "not finite at step 6" in fixed.said
    assert "loss = p * tf.nn.log_softmax(z)" in fixed.text
    assert "at step 6 the loss changes from nan" in fixed.said


def test_a_target_network_among_the_sources_is_frozen(run):
    before = "anchor = keras.models.clone_model(net)\nanchor.set_weights(net.get_weights())"
    source = step("goal = x[:, :2] + 0.9 * anchor(later)", "loss = (net(x) - goal) ** 2", before=before)
    fixed = run(source.replace("net.trainable_weights", "net.trainable_weights + anchor.trainable_weights"))
    assert "clone_model(net)\nanchor.trainable = False\n" in fixed.text
    assert "goal = tf.stop_gradient(x[:, :2] + 0.9 * anchor(later))" in fixed.text
    assert "An update now takes 2 variables, where it took 4." in fixed.said


def test_a_bare_except_does_not_swallow_the_step_limit(run):
    loop = step("loss = tf.reduce_mean(net(x).numpy() ** 2)", repeats="range(1)").removeprefix(HEAD)
    inside = "".join(f"        {line}\n" for line in loop.splitlines())
    fixed = run(f"{HEAD}while True:\n    try:\n{inside}    except:\n        pass\n", steps=3)
    assert "tf.reduce_mean(net(x) ** 2)" in fixed.text


def twin(*losses, reads=1, draw="a"):
    steps = enumerate(losses, 1)
    return Record([Stretch(n, [], {"rows.__next__": reads}, {"rng": draw}, {}, [loss]) for n, loss in steps])


@pytest.mark.parametrize(
    ("change", "after", "objection"),
    [
        (Change.LOSS, twin(5, 6), None),
        (Change.LOSS, twin(5, 6, reads=2), "calls to `rows.__next__`"),
        (Change.LOSS, twin(5, 6, draw="b"), "draws from `rng`"),
        (Change.FORWARD, twin(5, 6, draw="b"), None),
        (Change.FORWARD, twin(5, 6, reads=2), "calls to `rows.__next__`"),
        (Change.UPDATE, twin(1, 6), None),
        (Change.UPDATE, twin(5, 6), "before any update"),
        (Change.FINITE, twin(1, 6), None),
        (Change.FINITE, twin(5, 6), "where it was finite"),
    ],
)
def test_what_each_kind_of_edit_must_keep(change, after, objection):
    before = twin(1, float("nan"))
    _, unexplained, excess = account(list(differences(before, after)), change, before, after)
    said = excess or "".join(map(str, unexplained[:1]))
    assert objection in said if objection else not said


def warning(rule):
    return Finding(rule, "silent", "it is amiss", "", "", Location("train.py", 1, 1, 1, 2), level="warning")


def after_an_edit(found_after, **seen):
    healthy, patch = Outcome(measures=[Measure(1.0, [1.0])], steps=9), Patch(VOCABULARY)
    finding = warning("training-mode")
    baseline = Trial(patch, replace(healthy, learning=[finding], found_after=[found_after]))
    return Trial(patch, replace(healthy, **seen), (baseline,), (finding,))


def test_a_finding_at_the_end_is_not_gone_in_a_trial_that_was_stopped():
    assert "found at the script's end" in next(after_an_edit(9, was_stopped=True).shortfalls())
    assert not any(after_an_edit(4, was_stopped=True).shortfalls())
    assert not any(after_an_edit(9).shortfalls())


def test_an_edit_that_brings_a_new_warning_is_refused():
    assert not any(after_an_edit(1).objections())
    trial = after_an_edit(1, learning=[warning("dead-layer")])
    assert list(trial.objections()) == ["then it is amiss (dead-layer)"]
