"""The programs of each rule about learning, laid out and labelled like the corpus's snippets."""

from functools import cache
from pathlib import Path

import pytest
from corpus.programs import _sections, check, run


@cache
def programs_of(rule):
    """By their titles."""
    path = Path(__file__).parent / "programs" / f"{rule.replace('-', '_')}.txt"
    return {program.name.partition(": ")[2]: program for program in _sections(path)}


def each_program_of(rule):
    return pytest.mark.parametrize("program", programs_of(rule).values(), ids=programs_of(rule))


def assert_both_say_what_is_labelled(program, folder, only=None, same_level=True):
    """With `only`, what other rules than these say is not judged."""
    ran, read = run(program.source, folder)[0], check(program.source, folder)
    for report in (ran, read) if only else ():
        for findings in (report.findings, report.warnings):
            findings[:] = [finding for finding in findings if finding.rule in only]
    program.assert_as_labelled(ran)
    expected = [] if program.says("check: needs the values") else _all(ran)
    assert list(map(_told, _all(read))) == list(map(_told, expected))
    assert not same_level or [each.level for each in _all(read)] == [each.level for each in expected]


def said_by_run(rule, title, folder):
    return _all(run(programs_of(rule)[title].source, folder)[0])


def said_by_check(rule, title, folder):
    return _all(check(programs_of(rule)[title].source, folder))


def _all(report):
    return report.findings + report.warnings


def _told(finding):
    return finding.rule, finding.location.line, finding.help
