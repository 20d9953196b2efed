from importlib.metadata import version

import pytest
from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_check
from packaging.version import Version

RULE = "training-mode"
SINCE = {
    "fixed off as a functional model is made": ("keras", "3.13", "the model's own mode overrides it"),
    "fixed on under tf_keras, and evaluated": ("tf-keras", "2.17", "`run` misses it"),
}


@each_program_of(RULE)
def test_run_and_check_find_what_is_labelled(program, tmp_path):
    package, first, reason = SINCE.get(program.name.partition(": ")[2], ("keras", "3", ""))
    if Version(version(package)) < Version(first):
        pytest.skip(f"before {package} {first}, {reason}")
    assert_both_say_what_is_labelled(program, tmp_path)


def test_a_mode_that_is_left_out_is_asked_for(tmp_path):
    found = said_by_check(RULE, "left out", tmp_path)[0]
    assert (found.level, found.message) == ("warning", "dropout is off during training")
    assert found.label == "this call leaves out `training`"
    assert found.help.startswith("pass `training=True` when training")


def test_validation_is_said_to_disturb_the_statistics(tmp_path):
    found = said_by_check(RULE, "validation by hand updates the statistics", tmp_path)[0]
    assert found.message == "batch normalisation is in training mode during evaluation"
    assert "mixes them into those that it keeps" in found.related[0].message
    assert found.help == "pass `training=False` here."
