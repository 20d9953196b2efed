from learning.harness import assert_both_say_what_is_labelled, each_program_of, said_by_run

RULE = "leaking-target"


@each_program_of(RULE)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path, only=[RULE])


def test_each_finding_spans_the_expression_to_wrap(tmp_path):
    target, advantage = said_by_run(RULE, "a target and an advantage", tmp_path)
    assert target.message == "gradient flows into a bootstrapped target"
    assert target.help == "wrap `reward + 0.99 * value(following)` in `tf.stop_gradient`."
    assert advantage.message == "the policy's loss trains the critic through the advantage"
    assert advantage.help == "wrap `error` in `tf.stop_gradient`."
    assert advantage.location.column == advantage.location.text.rindex("error") + 1
