from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_run

RULE = "recreated-state"


@each_program_of(RULE)
def test_each_program_is_as_labelled(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path)


def test_the_finding_counts_the_optimizers(tmp_path):
    (warning,) = said_by_run(RULE, "an optimizer for each step", tmp_path)
    assert warning.level == "warning"
    assert warning.label == "this made 4 in a row for the same weights, and replaced each after one step"
    assert warning.help.startswith("make the optimizer once, before the loop.")
