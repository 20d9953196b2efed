"""Each weight in the choice of blame has a program that is blamed wrongly without it."""

import pytest
from corpus.programs import RUNNABLE, run

from tapewright.analysis.ways import COSTS

PROGRAMS = {program.name: program for program in RUNNABLE}


@pytest.mark.parametrize("sign", COSTS)
def test_the_weight_is_needed(sign, monkeypatch, tmp_path):
    program = PROGRAMS[f"blame: {sign}"]
    monkeypatch.setitem(COSTS, sign, 0.0)
    report, _ = run(program.source, tmp_path)
    ((_, right_lines),) = program.labels("expect")
    assert report.findings[0].location.line not in right_lines
