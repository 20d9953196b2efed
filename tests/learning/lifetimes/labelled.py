"""Programs about what changes from step to step. `check` must be silent unless one says `check: finds it`."""

from pathlib import Path

import pytest
from corpus.programs import _sections, check, run


def programs(rule):
    return _sections(Path(__file__).with_name(f"{rule}.txt"))


def each_program(rule):
    return pytest.mark.parametrize("program", programs(rule), ids=lambda each: each.name.partition(": ")[2])


def told(report):
    return [(each.rule, each.location.line, each.help) for each in report.findings + report.warnings]


def assert_as_labelled(program, folder):
    ran, read = run(program.source, folder)[0], check(program.source, folder)
    program.assert_as_labelled(ran)
    assert told(read) == (told(ran) if program.says("check: finds it") else [])


def source_of(rule, title):
    return next(each.source for each in programs(rule) if each.name.endswith(f": {title}"))


def warning_of(rule, title, folder):
    (warning,) = run(source_of(rule, title), folder)[0].warnings
    return warning
