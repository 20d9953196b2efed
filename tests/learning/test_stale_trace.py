from learning.lifetimes.labelled import assert_as_labelled, each_program, warning_of

RULE = "stale_trace"


@each_program(RULE)
def test_each_program_is_as_labelled(program, tmp_path):
    assert_as_labelled(program, tmp_path)


def test_the_finding_gives_both_values(tmp_path):
    warning = warning_of(RULE, "a global rate that the loop decays", tmp_path)
    assert warning.message == "a compiled function keeps the old value of `rate`"
    assert warning.label == "this changes it to 0.5, and the old trace is run again"
    assert [step.message for step in warning.related] == [
        "this was read once, while the function was traced, as 1",
        "so training goes on with 1",
    ]
