from learning import layer_programs

PROGRAMS = layer_programs.of("training_mode")


@layer_programs.each(PROGRAMS)
def test_run_and_check_find_what_is_labelled(program, tmp_path):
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
