"""A softmax or a reduction across the examples, and the programs that use the batch on purpose."""

from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_check, said_by_run

RULE = "batch-mixing"


@each_program_of(RULE)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path, only=["batch-mixing", "broadcast-loss"])


def test_the_finding_gives_the_shape_and_the_axis_to_use(tmp_path):
    for said in (said_by_run, said_by_check):
        [warning] = said(RULE, "a softmax", tmp_path)
        assert warning.level == "warning"
        assert warning.message == "a softmax runs over the batch axis"
        assert warning.label == "this normalises across the examples, the first axis of shape (8, 4)"
        assert "`axis=-1`" in warning.help
