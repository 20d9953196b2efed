"""A column that meets a vector, and the programs that make a table on purpose."""

from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_check, said_by_run

RULE = "broadcast-loss"


@each_program_of(RULE)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path, only=["batch-mixing", "broadcast-loss"])


def test_the_finding_gives_both_shapes(tmp_path):
    for said in (said_by_run, said_by_check):
        [warning] = said(RULE, "a prediction less its target", tmp_path)
        assert warning.level == "warning"
        assert warning.message == "shapes (8, 1) and (8,) broadcast to a table on the way to the loss"
        assert warning.label == "`value(x)` has shape (8, 1) and `y` has shape (8,), so this has shape (8, 8)"
