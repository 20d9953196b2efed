"""Which edits to try for each rule. A remedy only proposes: the trials decide."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from tapewright.editing.fault import Fault
from tapewright.editing.files import Proposal
from tapewright.frameworks.tensorflow.edits import (
    copies,
    decisions,
    host,
    learning,
    lookalikes,
    pixels,
    placement,
    sources,
    stale,
    wrappers,
)
from tapewright.frameworks.tensorflow.edits.vocabulary import VOCABULARY

__all__ = ["REMEDIES", "VOCABULARY"]

_DECISIONS = (decisions.count_probability, decisions.count_class_probabilities, wrappers.soften_rounding)

# The other rules have none. Removing a `stop_gradient`, unfreezing a model or wiring in an unused layer
# decides what is trained, and only the user can decide that.
REMEDIES: Mapping[str, Sequence[Callable[[Fault], Iterator[Proposal]]]] = {
    "host-escape": [host.stay_in_tensorflow, stale.read_live_value],
    "predict": [host.stay_in_tensorflow, stale.read_live_value],
    "host-function": [host.translate_host_function],
    "variable-copy": [
        copies.update_parts_of_tensor,
        wrappers.drop_variable,
        copies.read_what_was_assigned,
        copies.carry_state_in_tensor,
        copies.call_with_given_weights,
        wrappers.use_loss_for_metric,
    ],
    "integer-cast": [wrappers.drop_cast, wrappers.make_source_float, pixels.keep_pixels_float],
    "no-gradient-op": [*_DECISIONS],
    "zero-gradient-op": [*_DECISIONS, wrappers.sigmoid_for_lone_softmax],
    "outside-tape": [
        placement.extend_tape,
        placement.record_earlier_work,
        placement.move_into_loop,
        placement.compute_on_each_call,
        placement.move_into_step,
        stale.read_live_value,
    ],
    "unwatched": [
        sources.update_in_place,
        sources.scale_initial_value,
        sources.watch_variables,
        sources.watch_source,
    ],
    "wrong-sources": [
        sources.swap_arguments,
        sources.ask_for_updated_variables,
        sources.call_updated_model,
        lookalikes.compute_source_once,
        lookalikes.compute_from_source,
        lookalikes.call_uncompiled,
        lookalikes.take_input_of_next_layer,
    ],
    "discarded-result": [wrappers.keep_written_array],
    **learning.REMEDIES,
}
