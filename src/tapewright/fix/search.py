"""Try edits for a set of findings, and again for whatever those findings were hiding."""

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
from tapewright.fix.verification import Judge, Trial, Verdict, train_alike

MAX_PATCHES = 24
_MOST_MOVES = 2

# These are often the doing of another fault, and go when that is mended.
_SYMPTOMS = ("non-finite", "dead-layer")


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
    return _Search(script, trials, baseline).run()


class _Search:
    def __init__(self, script: Script, trials: Trials, baseline: Trial) -> None:
        self._script, self._trials, self._judge = script, trials, Judge(script, trials)
        self._result, self._tried = Result(), [baseline.patch.texts]
        self._waiting = deque([baseline])
        self._last_resorts: deque[Trial] = deque()
        """Their edits only moved a finding, and so may have done no good."""
        self._partial: list[Trial] = []
        """They have no cut, and mend some findings about learning but not all."""

    def run(self) -> Result:
        result = self._result
        while result.complete and (self._waiting or (self._last_resorts and not result.passed)):
            parent = (self._waiting or self._last_resorts).popleft()
            for findings in _sets_to_mend(parent):
                if self._try_to_mend(parent, findings):
                    break
        for _, equals in itertools.groupby(sorted(self._partial, key=_left), _left):
            for trial in [] if result.passed else equals:
                self._judge_one(trial)
        return result

    def _try_to_mend(self, parent: Trial, findings: list[Finding]) -> bool:
        """Returns whether any patch got further."""
        got_further = False
        for patch in _candidates(parent, findings, self._result):
            is_spare = self._result.passed and any(each.is_fallback for each in patch.proposals)
            if patch.texts in self._tried or is_spare:
                continue
            if len(self._tried) > MAX_PATCHES:
                self._result.complete = False
                break
            self._tried.append(patch.texts)
            outcome = self._trials.run(self._script, patch.texts)
            got_further |= self._place(Trial(patch, outcome, (*parent.earlier, parent), tuple(findings)))
        return got_further

    def _place(self, trial: Trial) -> bool:
        """Judges the trial, or keeps it for more edits. Returns whether it got further than its parent."""
        before, after = trial.earlier[-1].outcome, trial.outcome
        has_changed = not set(map(_fault, trial.answers)) <= set(map(_fault, after.findings))
        does_harm = not before.cuts and (after.cuts or (after.failure and not before.failure))
        if not trial.unmended or not has_changed or does_harm:
            return self._judge_one(trial)
        if not before.cuts and trial.still_shows:
            if sum(bool(each.still_shows) for each in trial.earlier[1:]) < _MOST_MOVES:
                self._last_resorts.append(trial)
            self._partial.append(trial)
            return False
        if not after.cuts:
            if any(_left(t) == _left(trial) and train_alike(t.outcome, after) for t in self._waiting):
                return True
            self._partial.append(trial)
        self._waiting.append(trial)
        return True

    def _judge_one(self, trial: Trial) -> bool:
        passed = self._result.passed
        alike = next((other for other in passed if train_alike(trial.outcome, other.trial.outcome)), None)
        if alike and not alike.doubt:
            return True
        verdict = self._judge.verdict(trial)
        if verdict.objection:
            self._result.rejected.append(verdict)
        elif not alike:
            passed.append(verdict)
        elif not verdict.doubt:
            passed[passed.index(alike)] = verdict
        return not verdict.objection


def _sets_to_mend(trial: Trial) -> list[list[Finding]]:
    """All cuts together. Other findings rule by rule, since one edit may clear those of several."""
    if trial.outcome.cuts:
        return [trial.outcome.cuts]
    rules = sorted(dict.fromkeys(finding.rule for finding in trial.unmended), key=_SYMPTOMS.__contains__)
    return [[finding for finding in trial.unmended if finding.rule == rule] for rule in rules]


def _candidates(parent: Trial, findings: list[Finding], result: Result) -> Iterator[Patch]:
    choices = []
    for finding in findings:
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


def _left(trial: Trial) -> int:
    return len(trial.unmended)


def _fault(finding: Finding) -> tuple[str, str, str]:
    """What stays the same about a finding while edits move its line."""
    return finding.rule, finding.location.path, finding.location.text.strip()
