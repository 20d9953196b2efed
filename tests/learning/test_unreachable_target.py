from corpus.programs import run
from learning.sectioned import (
    assert_both_commands_agree_with_the_label,
    each_program_of,
    findings_of,
    programs_of,
)

RULE = "unreachable-target"


@each_program_of(RULE)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    assert_both_commands_agree_with_the_label(RULE, program, tmp_path)


def said(title, folder):
    return findings_of(RULE, run(programs_of(RULE)[title].source, folder)[0])


def test_the_range_and_the_targets_are_given(tmp_path):
    (finding,) = said("a scaled tanh, with an absolute error", tmp_path)
    assert finding.message == "the output cannot reach its targets"
    assert finding.label.startswith(
        "this tanh keeps the prediction between -2 and 2, and the targets run from -"
    )
    assert finding.label.endswith("of 32 are outside)")
