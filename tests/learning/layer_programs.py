"""The labelled programs in `layers/`, each judged by both commands."""

from pathlib import Path

import pytest
from corpus import programs


def of(name):
    found = programs._sections(Path(__file__).parent / "layers" / f"{name}.txt")
    return {program.name.partition(": ")[2]: program for program in found}


def each(found):
    return pytest.mark.parametrize("program", found.values(), ids=found)


def assert_both_agree(program, folder):
    ran, read = programs.run(program.source, folder)[0], programs.check(program.source, folder)
    program.assert_as_labelled(ran)
    assert _said(read) == ([] if program.says("check: needs the values") else _said(ran))


def first_finding(program, folder):
    report = programs.check(program.source, folder)
    return (report.findings + report.warnings)[0]


def _said(report):
    return [(f.rule, f.level, f.location.line, f.help) for f in report.findings + report.warnings]
