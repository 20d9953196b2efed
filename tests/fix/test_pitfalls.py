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
    forward = ["ratio = tf.exp(net(x) - old)", "loss = tf.reduce_mean(ratio) + tf.reduce_mean(old**2)"]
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
