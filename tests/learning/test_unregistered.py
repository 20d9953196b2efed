from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_check

RULE = "unregistered"


@each_program_of(RULE)
def test_run_and_check_find_what_is_labelled(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path)


def test_a_variable_in_a_tracked_place_is_an_error(tmp_path):
    found = said_by_check(RULE, "a tf.Module in a layer", tmp_path)[0]
    assert found.level == "error"
    assert found.message == "`self.by` shapes the loss, but its model does not track it"


def test_a_captured_layer_may_be_meant_to_stay_as_it_is(tmp_path):
    found = said_by_check(RULE, "a layer in a closure", tmp_path)[0]
    assert (found.level, found.label) == (
        "warning",
        "a function of the model uses this, but no layer holds it",
    )
