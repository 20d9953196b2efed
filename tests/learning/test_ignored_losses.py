from learning import layer_programs

PROGRAMS = layer_programs.of("ignored_losses")


@layer_programs.each(PROGRAMS)
def test_run_and_check_find_what_is_labelled(program, tmp_path):
    layer_programs.assert_both_agree(program, tmp_path)


def test_the_finding_shows_where_the_penalty_is_asked_for(tmp_path):
    program = PROGRAMS["add_loss"]
    found = layer_programs.first_finding(program, tmp_path)
    assert (found.level, found.message) == ("warning", "a layer's penalty never joins the loss")
    assert "self.add_loss" in program.source.splitlines()[found.related[0].location.line - 1]
    assert "`sum(model.losses)`" in found.help
