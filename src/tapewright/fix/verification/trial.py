"""What a patch's own trial shows, beside the trials that led to it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tapewright.editing.patch import Patch
from tapewright.findings import Finding
from tapewright.fix.trials.outcome import Measure, Outcome
from tapewright.fix.twins.comparison import is_close
from tapewright.rules import is_cut


@dataclass(eq=False)
class Trial:
    patch: Patch
    outcome: Outcome
    earlier: tuple[Trial, ...] = ()
    """The trials whose findings led to this patch, from that of the unpatched script on."""
    answers: tuple[Finding, ...] = ()
    """The findings of the last of those, that its newest edits are for."""

    @property
    def baseline(self) -> Outcome:
        return (self.earlier[0] if self.earlier else self).outcome

    @property
    def unmended(self) -> list[Finding]:
        """A patch for cuts leaves other warnings alone, and every patch those that a NaN was hiding."""
        if self.baseline.cuts:
            return [f for f in self.outcome.findings if f.level == "error" or is_cut(f)]
        known = _by_rule(self.baseline.learning)
        was_hidden = "non-finite" in known
        return [f for f in self.outcome.findings if f.level == "error" or f.rule in known or not was_hidden]

    @property
    def still_shows(self) -> str | None:
        """The rule that the newest edits answer, if it has not lost a finding for each of them."""
        parent = self.earlier[-1]
        gone = _by_rule(parent.outcome.learning) - _by_rule(self.outcome.learning)
        edits = len(self.patch.proposals) - len(parent.patch.proposals)
        return next(
            (f.rule for f in self.answers if f in parent.outcome.learning and gone[f.rule] < edits), None
        )

    def objections(self) -> Iterator[str]:
        outcome, baseline = self.outcome, self.baseline
        norms = [norm for measure in _ran(outcome) for norm in measure.norms if norm is not None]
        if outcome.cuts:
            yield (
                "the gradient is still cut"
                if baseline.cuts
                else f"it cuts a gradient ({outcome.cuts[0].rule})"
            )
        if outcome.failure:
            yield f"the patched script fails: {outcome.failure}"
        if outcome.unseen:
            yield f"part of the run could not be checked: {outcome.unseen[0]}"
        if not all(map(math.isfinite, norms)):
            yield "it gives gradients that are not finite"
        if not any(norms):
            yield "no gradient flows after it"
        if outcome.live_targets > baseline.live_targets:
            yield "it would let gradient into a target or an advantage"
        is_meant = any(proposal.changes_variables for proposal in self.patch.proposals)
        if not is_meant and not all(map(_same_variables, baseline.updates, outcome.updates)):
            yield "it changes which variables are updated"
        if _updates_one_twice(outcome) and not _updates_one_twice(baseline) and is_meant:
            yield "it would update a variable twice in one step"
        if rule := self.still_shows:
            yield f"{rule} is still found"
        new = _by_rule(self.unmended) - _by_rule(baseline.learning)
        for finding in self.unmended:
            if finding.level == "error" or (finding.rule in new and not baseline.cuts):
                yield f"then {finding.message} ({finding.rule})"

    def shortfalls(self) -> Iterator[str]:
        """A finding that came late is gone only if the patched script got as far, or came to its end."""
        for earlier in (trial.outcome for trial in self.earlier if self.outcome.was_stopped):
            came_to_its_end = not earlier.was_stopped and not earlier.failure
            for finding, step in zip(earlier.learning, earlier.found_after, strict=True):
                is_answered = any(finding in trial.answers for trial in (*self.earlier, self))
                if is_answered and came_to_its_end and step == earlier.steps:
                    yield (
                        f"{finding.rule} was found at the script's end, which the patched one did not reach "
                        "within --max-steps"
                    )


def train_alike(first: Outcome, second: Outcome) -> bool:
    """Two spellings of one patch give the same losses and gradients throughout."""
    one, other = ([n for m in _ran(outcome) for n in (m.loss, *m.norms)] for outcome in (first, second))
    return len(one) == len(other) and all(map(is_close, one, other))


def _by_rule(findings: Iterable[Finding]) -> Counter[str]:
    return Counter(finding.rule for finding in findings)


def _ran(outcome: Outcome) -> list[Measure]:
    return [measure for measure in outcome.measures if measure.loss is not None]


def _same_variables(old: list[str], new: list[str]) -> bool:
    """A cut can change how a model is built, and so whether its name comes before its weights' names."""
    paths = zip((f"/{name}" for name in old), (f"/{name}" for name in new), strict=False)
    return len(old) == len(new) and all(one.endswith(other) or other.endswith(one) for one, other in paths)


def _updates_one_twice(outcome: Outcome) -> bool:
    return any(len(set(variables)) < len(variables) for variables in outcome.updates)
