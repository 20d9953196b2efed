"""Which edits to try for each rule. A remedy only proposes: the trials decide."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress

from tapewright.findings import Finding
from tapewright.fix.editing import NoEditError, Proposal
from tapewright.fix.patch import Patch
from tapewright.fix.remedies import host, placement, sources, wrappers
from tapewright.fix.remedies.fault import Fault
from tapewright.fix.trials.outcome import Outcome
from tapewright.source.reading import UnreadableError

# The other rules have none. Removing a `stop_gradient`, unfreezing a model or wiring in an unused layer
# decides what is trained, and only the user can decide that.
_REMEDIES: dict[str, list[Callable[[Fault], Iterator[Proposal]]]] = {
    "host-escape": [host.stay_in_tensorflow],
    "predict": [host.stay_in_tensorflow],
    "host-function": [host.translate_host_function],
    "variable-copy": [wrappers.drop_variable, wrappers.read_what_was_assigned, wrappers.use_loss_for_metric],
    "integer-cast": [wrappers.drop_cast, wrappers.make_source_float],
    "no-gradient-op": [wrappers.soften_rounding],
    "zero-gradient-op": [wrappers.soften_rounding, wrappers.sigmoid_for_lone_softmax],
    "outside-tape": [
        placement.extend_tape,
        placement.record_earlier_work,
        placement.move_into_loop,
        placement.compute_on_each_call,
        placement.move_into_step,
    ],
    "unwatched": [
        sources.update_in_place,
        sources.scale_initial_value,
        sources.watch_variables,
        sources.watch_source,
    ],
    "wrong-sources": [sources.swap_arguments, sources.ask_for_updated_variables, sources.call_updated_model],
    "discarded-result": [wrappers.keep_written_array],
}


def propose(finding: Finding, patch: Patch, outcome: Outcome) -> list[Proposal]:
    """The alternatives for one finding in the files as `patch` leaves them, the likeliest first."""
    proposals: list[Proposal] = []
    for remedy in _REMEDIES.get(finding.rule, []):
        with suppress(NoEditError, UnreadableError):
            for proposal in remedy(Fault.of(finding, patch, outcome)):
                proposals.append(proposal)
    return proposals
