from learning.lifetimes.labelled import assert_as_labelled, each_program, warning_of

RULE = "recreated_state"


@each_program(RULE)
def test_each_program_is_as_labelled(program, tmp_path):
    assert_as_labelled(program, tmp_path)


def test_the_finding_counts_the_optimizers(tmp_path):
    warning = warning_of(RULE, "an optimizer for each step", tmp_path)
    assert warning.label == "this made 4 in a row for the same weights, and replaced each after one step"
    assert warning.help.startswith("make the optimizer once, before the loop.")
