from learning import layer_programs

PROGRAMS = layer_programs.of("unregistered")


@layer_programs.each(PROGRAMS)
def test_run_and_check_find_what_is_labelled(program, tmp_path):
    layer_programs.assert_both_agree(program, tmp_path)


def test_a_variable_in_a_tracked_place_is_an_error(tmp_path):
    found = layer_programs.first_finding(PROGRAMS["a tf.Module in a layer"], tmp_path)
    assert found.level == "error"
    assert found.message == "`self.by` shapes the loss, but its model does not track it"


def test_a_captured_layer_may_be_meant_to_stay_as_it_is(tmp_path):
    found = layer_programs.first_finding(PROGRAMS["a layer in a closure"], tmp_path)
    assert (found.level, found.label) == (
        "warning",
        "a function of the model uses this, but no layer holds it",
    )
