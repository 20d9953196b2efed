"""Remedies for programs whose gradients flow. Most change the training on purpose, and declare how.

Where a rule has several kinds of finding, its words say which this is. `Fault.says` reads them, and the tests
take their findings from the real rules, so that a change of words cannot go unnoticed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from tapewright.editing.fault import Fault
from tapewright.editing.files import Proposal
from tapewright.frameworks.tensorflow.edits.learning import (
    activations,
    axes,
    draws,
    exponentials,
    logits,
    modes,
    numerics,
    penalties,
    remade,
    targets,
    traces,
    updates,
)

# `dead-layer` has none: an initialiser, an activation and the scale of the inputs are choices of design.
REMEDIES: Mapping[str, Sequence[Callable[[Fault], Iterator[Proposal]]]] = {
    "training-mode": [modes.set_mode],
    "broadcast-loss": [axes.match_shapes],
    "batch-mixing": [axes.work_along_last_axis, axes.weight_before_reducing],
    "logits-mismatch": [logits.take_logits, logits.take_probabilities],
    "unreachable-target": [activations.free_the_output],
    "leaking-target": [targets.stop_gradient],
    "ignored-losses": [penalties.add_under_tape, penalties.add_in_compute_loss],
    "unregistered": [updates.track_variable],
    "never-updated": [
        targets.keep_target_apart,
        targets.sync_the_other_way,
        updates.apply_gradients,
        updates.step_in_place,
        updates.read_list_later,
        updates.list_the_rest,
    ],
    "recreated-state": [remade.make_once],
    "stale-trace": [
        draws.draw_in_the_graph,
        traces.keep_in_variable,
        traces.pass_as_argument,
        traces.compile_again,
    ],
    "non-finite": [
        numerics.mask_the_input,
        exponentials.use_stable_form,
        numerics.steady_logarithms,
        numerics.keep_from_zero,
    ],
}
