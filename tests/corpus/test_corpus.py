"""Every labelled program goes through `run` and `check`, against its one label."""

import re

import pytest
from corpus.programs import PASTED, RUNNABLE, WHOLE, check, output_of, run


def each_of(programs):
    return pytest.mark.parametrize("program", programs, ids=lambda program: program.name)


def told(report):
    return sorted(
        (finding.rule, finding.location.line, finding.help) for finding in report.findings + report.warnings
    )


def verdicts(report):
    return {site.verdict for site in report.sites}


@each_of(RUNNABLE)
def test_both_commands_say_what_the_label_says(program, tmp_path):
    (ran, output), read = run(program.source, tmp_path), check(program.source, tmp_path)
    if program.says("run: misses it"):
        assert ran.findings == []
        program.assert_as_labelled(read)
        return
    program.assert_as_labelled(ran)
    if symptom := re.search(r"Symptom: ([\w-]+)", program.source):
        assert ran.findings[0].symptom == symptom[1]
    assert ("fault" in verdicts(ran)) == bool(ran.findings + ran.warnings)
    assert ("unknown" in verdicts(ran)) == program.says("run: unknown"), ran.sites
    if program.says("check: needs the values"):
        assert read.findings + read.warnings == []
    elif program.says("check: unknown"):
        assert read.findings == []
        faulty = {site.location for site in ran.sites if site.verdict == "fault"}
        assert "unknown" in verdicts(read)
        assert faulty <= {site.location for site in read.unknown}
    else:
        assert told(read) == told(ran)
        assert [(s.location, s.verdict) for s in read.sites] == [
            (s.location, s.verdict) for s in ran.sites
        ], read.sites
    if program in WHOLE and not ran.findings:
        assert output == output_of(tmp_path / "program.py")


@each_of(PASTED)
def test_a_pasted_fragment_is_located_and_never_said_to_reach(program, tmp_path):
    report = check(program.source, tmp_path)
    program.assert_as_labelled(report)
    assert ("reaches" in verdicts(report)) == program.says("check: reaches")
