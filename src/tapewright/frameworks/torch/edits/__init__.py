"""Which edits to try for each rule. A remedy only proposes: the trials decide."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from tapewright.editing.fault import Fault
from tapewright.editing.files import Proposal
from tapewright.frameworks.torch.edits import copies, host, leaves, pauses, steps
from tapewright.frameworks.torch.edits.learning import (
    axes,
    clearing,
    logits,
    modes,
    numerics,
    parameters,
    remade,
    targets,
)
from tapewright.frameworks.torch.edits.vocabulary import VOCABULARY

__all__ = ["REMEDIES", "VOCABULARY"]

_DECISIONS = (steps.reparameterise, steps.train_on_scores, steps.pass_straight_through)

# The other rules have none. Wiring in an unused layer or choosing an initialiser is a matter of design.
REMEDIES: Mapping[str, Sequence[Callable[[Fault], Iterator[Proposal]]]] = {
    "stop-gradient": [copies.drop_stop, copies.read_the_parameters],
    "host-escape": [host.stay_in_pytorch],
    "variable-copy": [copies.drop_new_leaf, copies.drop_wrapper],
    "no-gradient-op": [*_DECISIONS],
    "integer-cast": [*_DECISIONS],
    "zero-gradient-op": [*_DECISIONS, steps.widen_softmax],
    "outside-tape": [
        pauses.keep_graph_of_gradient,
        pauses.checkpoint_without_reentry,
        pauses.drop_decorator,
        pauses.switch_back_on,
        pauses.leave_block,
    ],
    "unwatched": [
        leaves.keep_a_leaf,
        leaves.wrap_last,
        leaves.require_gradient_earlier,
        leaves.require_gradient_first,
        leaves.unfreeze_what_is_stepped,
    ],
    "wrong-sources": [parameters.make_optimizer_later, parameters.give_the_trained_model],
    "unused-variable": [parameters.make_optimizer_later, leaves.require_gradient_earlier],
    "no-sources": [parameters.register_layers],
    "unregistered": [parameters.register_layers, leaves.wrap_last],
    "never-updated": [
        clearing.add_step,
        leaves.step_in_place,
        parameters.make_optimizer_later,
        parameters.give_the_trained_model,
        parameters.add_the_rest,
        targets.keep_target_apart,
        targets.sync_the_other_way,
    ],
    "stale-gradients": [clearing.clear_in_turn, clearing.clear_by_hand],
    "recreated-state": [remade.make_once],
    "training-mode": [modes.set_mode],
    "logits-mismatch": [logits.rename_argument, logits.give_logits, logits.give_logarithms],
    "unreachable-target": [logits.free_the_output],
    "broadcast-loss": [axes.match_shapes],
    "batch-mixing": [axes.work_along_last_axis, axes.weight_before_reducing],
    "leaking-target": [targets.detach],
    "non-finite": [numerics.take_logarithm_from_logits, numerics.keep_from_zero],
}
