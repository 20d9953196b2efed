from importlib.metadata import version

import pytest
from learning import layer_programs
from packaging.version import Version

PROGRAMS = layer_programs.of("training_mode")
SINCE = {
    "fixed off as a functional model is made": ("keras", "3.13", "the model's own mode overrides it"),
    "fixed on under tf_keras, and evaluated": ("tf-keras", "2.17", "`run` misses it"),
}


@layer_programs.each(PROGRAMS)
def test_run_and_check_find_what_is_labelled(program, tmp_path):
    package, first, reason = SINCE.get(program.name.partition(": ")[2], ("keras", "3", ""))
    if Version(version(package)) < Version(first):
        pytest.skip(f"before {package} {first}, {reason}")
    layer_programs.assert_both_agree(program, tmp_path)


def test_a_mode_that_is_left_out_is_asked_for(tmp_path):
    found = layer_programs.first_finding(PROGRAMS["left out"], tmp_path)
    assert (found.level, found.message) == ("warning", "dropout is off during training")
    assert found.label == "this call leaves out `training`"
    assert found.help.startswith("pass `training=True` when training")


def test_validation_is_said_to_disturb_the_statistics(tmp_path):
    found = layer_programs.first_finding(PROGRAMS["validation by hand updates the statistics"], tmp_path)
    assert found.message == "batch normalisation is in training mode during evaluation"
    assert "mixes them into those that it keeps" in found.related[0].message
    assert found.help == "pass `training=False` here."
