from learning.lifetimes.labelled import assert_as_labelled, each_program, warning_of

RULE = "never_updated"


@each_program(RULE)
def test_each_program_is_as_labelled(program, tmp_path):
    assert_as_labelled(program, tmp_path)


def test_the_finding_names_the_variable(tmp_path):
    warning = warning_of(RULE, "a variable beside the model", tmp_path)
    assert warning.message == "the loss depends on `log_scale`, which no update changes"
    assert warning.label == "this list leaves out `log_scale`, unchanged after 8 steps"
