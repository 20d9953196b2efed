"""Try edits for all the findings as a set, and again for whatever those findings were hiding."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tapewright.editing.files import NoEditError, OutOfReachError
from tapewright.editing.patch import Patch
from tapewright.findings import Finding
from tapewright.fix.proposing import propose
from tapewright.fix.trials import Script, Trials
from tapewright.fix.trials.outcome import Outcome
from tapewright.fix.verification import Judge, Trial, Verdict, train_alike

MAX_PATCHES = 24


@dataclass
class Result:
    passed: list[Verdict] = field(default_factory=list)
    """One for each way of training. Of patches that train alike, the first that leaves no doubt is here."""
    rejected: list[Verdict] = field(default_factory=list)
    remaining: list[Finding] = field(default_factory=list)
    """Findings for which there is no edit, those that a patch uncovered included."""
    out_of_reach: list[str] = field(default_factory=list)
    """Why some code could not be edited."""
    complete: bool = True
    """False if patches were left untried, so that a verified one may have a rival."""


def search(script: Script, trials: Trials, baseline: Trial) -> Result:
    judge = Judge(script, trials)
    result, waiting, tried = Result(), deque([baseline]), [baseline.patch.texts]
    while waiting:
        parent = waiting.popleft()
        for patch in _candidates(parent, result):
            if patch.texts in tried:
                continue
            if len(tried) > MAX_PATCHES:
                result.complete = False
                return result
            tried.append(patch.texts)
            trial = Trial(patch, trials.run(script, patch.texts), (*parent.earlier, parent))
            if trial.outcome.findings and _faults(parent.outcome) - _faults(trial.outcome):
                waiting.append(trial)
            else:
                _judge(judge, trial, result)
    return result


def _candidates(parent: Trial, result: Result) -> Iterator[Patch]:
    choices = []
    for finding in parent.outcome.findings:
        proposals = []
        with _noting_refusal(result):
            proposals = propose(finding, parent.patch, parent.outcome)
        if proposals:
            choices.append(proposals)
        elif _fault(finding) not in map(_fault, result.remaining):
            result.remaining.append(finding)
    for chosen in itertools.product(*choices):
        with suppress(NoEditError), _noting_refusal(result):
            yield parent.patch.extended(chosen)


@contextmanager
def _noting_refusal(result: Result) -> Iterator[None]:
    try:
        yield
    except OutOfReachError as error:
        result.out_of_reach.append(str(error))


def _judge(judge: Judge, trial: Trial, result: Result) -> None:
    alike = next((other for other in result.passed if train_alike(trial.outcome, other.trial.outcome)), None)
    if alike and not alike.doubt:
        return
    verdict = judge.verdict(trial)
    if verdict.objection:
        result.rejected.append(verdict)
    elif not alike:
        result.passed.append(verdict)
    elif not verdict.doubt:
        result.passed[result.passed.index(alike)] = verdict


def _fault(finding: Finding) -> tuple[str, str, str]:
    """What stays the same about a finding while edits move its line."""
    return finding.rule, finding.location.path, finding.location.text.strip()


def _faults(outcome: Outcome) -> set[tuple[str, str, str]]:
    return set(map(_fault, outcome.findings))
