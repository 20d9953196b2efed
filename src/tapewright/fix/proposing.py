"""Ask the framework for the edits that might mend a finding."""

from __future__ import annotations

from contextlib import suppress

from tapewright.editing.fault import Fault
from tapewright.editing.files import NoEditError, Proposal
from tapewright.editing.patch import Patch
from tapewright.findings import Finding
from tapewright.fix.trials.outcome import Outcome
from tapewright.frameworks import framework_named
from tapewright.source.reading import UnreadableError

_NOISE = 1e-4


def propose(finding: Finding, patch: Patch, outcome: Outcome) -> list[Proposal]:
    """The alternatives for one finding in the files as `patch` leaves them, the likeliest first."""
    proposals: list[Proposal] = []
    stalled = [m for m in outcome.measures if any(norm is not None and norm < _NOISE for norm in m.norms)]
    losses = tuple(measure.loss for measure in stalled if measure.loss is not None)
    for remedy in framework_named(outcome.framework).edits().REMEDIES.get(finding.rule, []):
        with suppress(NoEditError, UnreadableError):
            for proposal in remedy(Fault.of(finding, patch, outcome.main, losses)):
                proposals.append(proposal)
    return proposals
