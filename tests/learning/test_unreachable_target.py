from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_run

RULE = "unreachable-target"


@each_program_of(RULE)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path, only=[RULE])


def test_the_range_and_the_targets_are_given(tmp_path):
    (finding,) = said_by_run(RULE, "a scaled tanh, with an absolute error", tmp_path)
    assert finding.message == "the output cannot reach its targets"
    assert finding.label.startswith(
        "this tanh keeps the prediction between -2 and 2, and the targets run from -"
    )
    assert finding.label.endswith("of 32 are outside)")
