"""The first edit for a real finding about learning, with no trials. Each program is written as that diff."""

import re
from pathlib import Path

import pytest
from corpus.programs import run

from tapewright.editing.patch import Patch
from tapewright.fix.proposing import propose
from tapewright.fix.trials.outcome import Outcome
from tapewright.frameworks.tensorflow.edits import VOCABULARY

TEXT = (Path(__file__).parent / "learning_edits.txt").read_text()
PREAMBLE, *PARTS = re.split(r"^## (.*)\n", TEXT, flags=re.MULTILINE)
DIFFS = dict(zip(PARTS[::2], PARTS[1::2], strict=True))


def without(mark, diff):
    return "".join(f"{line[2:]}\n" for line in (PREAMBLE + diff).splitlines() if not line.startswith(mark))


def findings(rule, source):
    report, _ = run(source, Path())
    return [finding for finding in report.findings + report.warnings if finding.rule == rule]


@pytest.mark.parametrize("title", DIFFS)
def test_the_edit_is_the_diff_and_clears_the_finding(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rule, before, after = title.partition(":")[0], without("+", DIFFS[title]), without("-", DIFFS[title])
    [finding], start = findings(rule, before), Patch(VOCABULARY)
    proposals = propose(finding, start, Outcome(main="program.py"))
    assert start.extended(proposals[:1]).texts.get("program.py", before) == after
    assert after == before or not findings(rule, after)
