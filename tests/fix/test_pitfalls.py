"""Programs for which the obvious patch is wrong. What `fix` writes is run, to see that it is right."""

import runpy
import shutil
import sys

import gymnasium
import pytest
from fix.harness import PITFALLS, step


@pytest.fixture
def mend(run):
    return lambda name, *arguments, **options: run((PITFALLS / name).read_text(), *arguments, **options)


def names_after(script="train.py"):
    return runpy.run_path(script)


def test_a_truncation_is_kept_or_its_loss_is_declared(mend):
    fixed = mend("astype_int64.py")
    assert fixed.status == 1 or "the loss changes from" in fixed.said


def test_item_keeps_its_index(mend):
    assert mend("item_index.py").status == 0
    assert (names_after()["w"].numpy() != 0).tolist() == [False, True, False]


def test_a_list_of_indices_takes_rows(mend):
    assert mend("list_index.py").status == 0
    assert (names_after()["w"].numpy() != 0).tolist() == [[True] * 3, [False] * 3, [True] * 3]


def test_the_environment_is_stepped_once_in_each_turn(mend, monkeypatch):
    assert mend("double_step.py").status == 0
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))
    monkeypatch.setattr(gymnasium, "make", lambda _: env)
    names_after()
    assert sum(env.length_queue) + env.episode_lengths == 50


def test_a_history_keeps_its_values(mend):
    assert mend("alias.py").status == 0
    assert [float(w) for w in names_after()["history"]] == pytest.approx([1 + 4 * 0.8**n for n in range(5)])


def test_the_branch_that_no_trial_took_still_works(mend, monkeypatch):
    fixed = mend("other_branch.py", "--learn")
    assert "at step 2 the loss changes from" in fixed.said
    monkeypatch.setattr(sys, "argv", ["train.py"])
    assert names_after()["tuner"].t == 0.2
    monkeypatch.setattr(sys, "argv", ["train.py", "--learn"])
    assert names_after()["tuner"].log_t > 0


def test_a_sibling_script_still_works(mend, monkeypatch, capsys):
    shutil.copytree(PITFALLS / "sibling", ".", dirs_exist_ok=True)
    assert mend("sibling/train.py").status == 0
    monkeypatch.syspath_prepend(".")
    names_after("play.py")
    del sys.modules["agent"]
    assert capsys.readouterr().out == "1\n"


def test_the_old_policy_is_not_computed_afresh(mend):
    fixed = mend("swapped_old_new.py")
    assert (fixed.status, fixed.diff) == (1, "")


def test_an_old_policy_is_not_refreshed_for_the_sake_of_a_dead_term(run):
    forward = ["ratio = tf.exp(net(x) - old)", "loss = tf.reduce_mean(ratio) + 0.1 * tf.reduce_mean(old**2)"]
    fixed = run(step(*forward, before="old = net(x)"))
    assert (fixed.status, fixed.diff) == (1, "")


def test_a_batch_is_drawn_once_so_that_inputs_and_labels_stay_together(run):
    each = ["rows = np.random.permutation(8)", "y, goal = net(x[rows]), later[rows, :2]", "print(y)"]
    fixed = run(step("loss = tf.reduce_mean((y - goal) ** 2)", each=each))
    assert fixed.status == 0
    assert fixed.text.count("permutation") == fixed.text.count("net(x[rows])") == 1


def test_every_trial_starts_without_the_folder_that_the_last_made(mend, tmp_path):
    assert mend("mkdir.py").status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["train.py"]


def test_checkpoints_weights_and_logs_survive(mend, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "good"])
    runpy.run_path(str(PITFALLS / "checkpoints.py"))["log"].close()
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert len(before) > 5
    assert "Verified" in mend("checkpoints.py", write=False, steps=25).said
    (tmp_path / "train.py").unlink()
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_the_step_limit_is_not_taken_for_the_end(mend):
    said = mend("late_fault.py").said
    assert "stopped at the step limit" in said
    assert "No fault found" not in said


@pytest.mark.parametrize("snapshot", ["float(error)", "error.numpy()", "np.array(error)"])
def test_a_snapshot_stays_behind_when_its_source_moves_into_the_loop(run, snapshot):
    before = f"error = tf.reduce_mean(net(x) ** 2)\nfirst = {snapshot}"
    fixed = run(step("loss = error / first", before=before))
    assert f"{before}\nfor" in fixed.text
    assert names_after()["loss"] < 1


@pytest.mark.parametrize("before", ["new = net(x)\nold = new", "old = net(x)\nnew = net(x)"])
def test_nothing_moves_into_the_loop_if_the_source_does_not_say_which_is_the_snapshot(run, before):
    assert run(step("loss = tf.reduce_mean(tf.exp(new - old))", before=before)).diff == ""


def test_a_second_pass_beside_late_or_early_work_is_left_to_the_user(run):
    work = ["other = tf.sigmoid(net(later))", "loss = tf.reduce_mean((y - other) ** 2)"]
    late = step("y = net(x)").replace(
        "    sgd.apply", "".join(f"    {line}\n" for line in work) + "    sgd.apply"
    )
    for source in (late, step(work[1], each=["y = net(x)", work[0]])):
        fixed = run(source)
        assert (fixed.status, fixed.said.count("Verified")) == (1, 2)


def test_a_variable_that_is_reset_now_and_then_is_still_read(run):
    forward = ["state.assign(net(x))", "if _ > 99:", "    state.assign(x[:, :2])", "loss = tf.norm(state)"]
    assert run(step(*forward, before="state = tf.Variable(tf.zeros((8, 2)))")).diff == ""


def test_readers_of_a_python_float_still_get_one(run):
    forward = ["value = float(tf.reduce_mean(net(x)))", "loss = tf.square(value)"]
    assert (
        "json.dumps(float(value))"
        in run(step(*forward, before="import json", after=["json.dumps(value)"])).text
    )


def test_labels_that_are_made_from_the_prediction_get_no_gradient(run):
    forward = [
        "p = tf.nn.softmax(net(x)).numpy()",
        "labels = np.float32([[0.8, 0]] * 8) + 0.2 * p",
        "loss = tf.reduce_mean(keras.losses.categorical_crossentropy(labels, p))",
    ]
    assert "gradient into a target" in run(step(*forward)).said


@pytest.mark.parametrize(
    "layer",
    ["keras.layers.BatchNormalization()", "lambda h, training, b=tf.Variable([0.1, 0.2]): h / 2 + b"],
)
def test_a_bias_that_is_added_makes_no_target_of_a_prediction(run, layer):
    loss = "loss = tf.reduce_mean((last(out, training=True) - tf.stop_gradient(net(later))) ** 2)"
    forward = ["out = tf.Variable(net(x))", loss]
    assert run(step(*forward, before=f"last = {layer}")).status == 0


def test_the_union_of_a_soft_overlap_is_no_target(run):
    forward = [
        "p, y = tf.Variable(tf.sigmoid(net(x))), tf.sigmoid(x[:, :2])",
        "overlap = tf.reduce_sum(y * p)",
        "loss = 1 - overlap / (tf.reduce_sum(y + p) - overlap)",
    ]
    assert run(step(*forward)).status == 0


def test_the_trained_model_takes_the_place_of_the_prediction_and_not_of_the_target(run):
    loss = "loss = tf.reduce_mean((slow(x) - (x[:, :2] + 0.9 * slow(later))) ** 2)"
    fixed = run(step(loss, before="slow = keras.models.clone_model(net)"))
    assert "(net(x) - (x[:, :2] + 0.9 * slow(later)))" in fixed.text


def test_the_twin_is_not_trained_to_suit_a_gradient_that_was_taken_for_it(run):
    right = step("loss = tf.reduce_mean(net(x) ** 2)", before="slow = keras.models.clone_model(net)")
    assert run(right.replace("(loss, net.", "(loss, slow.")).text == right


def test_a_lone_softmax_that_stands_for_a_number_does_not_just_become_a_sigmoid(run):
    before = 'net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, "softmax")])'
    fixed = run(step("loss = tf.reduce_mean((net(x) - 50) ** 2)", before=before, repeats="range(4)"))
    assert fixed.status == 1
    assert "Dense(1, None)" in fixed.diff


def test_a_script_that_prints_how_long_it_took_is_mended(run):
    took = "print(f'{(datetime.now() - start).total_seconds():.2f}')"
    before = "from datetime import datetime\nstart = datetime.now()"
    assert run(step("loss = tf.reduce_mean(net.predict(x))", before=before) + took).status == 0
