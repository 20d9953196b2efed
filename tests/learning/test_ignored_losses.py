from learning.harness import assert_both_say_what_is_labelled, each_program_of, programs_of, said_by_check

RULE = "ignored-losses"


@each_program_of(RULE)
def test_run_and_check_find_what_is_labelled(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path)


def test_the_finding_shows_where_the_penalty_is_asked_for(tmp_path):
    program = programs_of(RULE)["add_loss"]
    found = said_by_check(RULE, "add_loss", tmp_path)[0]
    assert (found.level, found.message) == ("warning", "a layer's penalty never joins the loss")
    assert "self.add_loss" in program.source.splitlines()[found.related[0].location.line - 1]
    assert "`sum(model.losses)`" in found.help
