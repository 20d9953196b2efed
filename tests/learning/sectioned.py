"""The programs of one rule, in a file that is laid out and labelled like the corpus's snippets."""

from pathlib import Path

import pytest
from corpus.programs import _sections, check, run


def programs_of(rule):
    path = Path(__file__).parent / "programs" / f"{rule.replace('-', '_')}.txt"
    return {program.name.partition(": ")[2]: program for program in _sections(path)}


def each_program_of(rule):
    programs = programs_of(rule)
    return pytest.mark.parametrize("program", programs.values(), ids=programs)


def findings_of(rule, report):
    return [finding for finding in report.findings + report.warnings if finding.rule == rule]


def assert_both_commands_agree_with_the_label(rule, program, folder):
    ran, read = (
        sorted((finding.location.line, finding.help) for finding in findings_of(rule, report))
        for report in (run(program.source, folder)[0], check(program.source, folder))
    )
    assert [line for line, _ in ran] == sorted(lines[0] for _, lines in program.labels("expect"))
    assert read == ([] if program.says("check: needs the values") else ran)
