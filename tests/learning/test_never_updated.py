import pytest
from corpus.programs import output_of
from learning.harness import assert_both_say_what_is_labelled, each_program_of, programs_of, said_by_run

from tapewright.frameworks import FRAMEWORKS
from tapewright.record import Session
from tapewright.record.steps import StopProgram

RULE = "never-updated"


@each_program_of(RULE)
def test_each_program_is_as_labelled(program, tmp_path):
    assert_both_say_what_is_labelled(program, tmp_path)


def test_the_finding_names_the_variable(tmp_path):
    (warning,) = said_by_run(RULE, "a variable beside the model", tmp_path)
    assert warning.level == "warning"
    assert warning.message == "the loss depends on `log_scale`, which no update changes"
    assert warning.label == "this list leaves out `log_scale`, unchanged after 8 steps"


def test_a_program_that_is_stopped_early_is_not_judged(tmp_path):
    path = tmp_path / "program.py"
    source = programs_of(RULE)["correct: the other network is trained later"].source
    path.write_text(source.replace("steps=8", "steps=12"))
    with pytest.raises(StopProgram), Session(FRAMEWORKS, max_steps=9) as session:
        output_of(path)
    assert session.report.warnings == []
