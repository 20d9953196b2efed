"""The proof, before any training, that an algorithm's gradients go where they should and nowhere else."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

import tensorflow as tf

from tapewright.errors import UsageError
from tapewright.rl.common import Tensor
from tapewright.rl.learning.objective import Objective
from tapewright.rl.networks.network import Network, distinct
from tapewright.testing import assert_does_not_reach, assert_reaches


def prove(objectives: Sequence[Objective], networks: Sequence[Network], batch: Any) -> None:
    """Run each loss once, eagerly and traced. A cut raises GradientError, with the finding that names it."""
    for objective in objectives:
        if not objective.trains or any(network not in networks for network in objective.trains):
            raise UsageError(
                f"the objective {objective.name} must train networks that came from self.networks"
            )
    _require_own_variables(objectives, networks)
    batch = tf.nest.map_structure(tf.constant, batch)
    everything = distinct(variable for network in networks for variable in network.trainable)
    # A forward pass moves dropout's random state and batch normalisation's averages, so they are put back.
    moving = [variable for network in networks for variable in network.variables if not variable.trainable]
    before = [variable.numpy() for variable in moving]
    # Last to first: an actor also feeds its critic's target, and its own loss tells a cut in it best.
    for objective in reversed(objectives):
        assert_reaches(partial(_loss, objective, batch), objective.variables)
        if objective.target is not None:
            assert_does_not_reach(partial(_total, objective.target, batch), everything)
    for variable, value in zip(moving, before, strict=True):
        variable.assign(value)


def _loss(objective: Objective, batch: Any) -> Tensor:
    if not tf.is_tensor(loss := objective.loss(batch)) or loss.shape.rank:
        got = f"shape {tuple(loss.shape)}" if tf.is_tensor(loss) else type(loss).__name__
        raise UsageError(
            f"the {objective.name} loss must be a tensor of one number, such as a mean, not {got}"
        )
    return loss


def _total(target: Any, batch: Any) -> Tensor:
    return tf.reduce_sum(target(batch))


def _require_own_variables(objectives: Sequence[Objective], networks: Sequence[Network]) -> None:
    """Networks may share weights only where one optimizer trains both. Target networks have none."""
    optimizer = {network: objective.name for objective in objectives for network in objective.trains}
    for first, second in combinations(networks, 2):
        if first in optimizer and optimizer[first] == optimizer.get(second):
            continue
        own = {id(variable) for variable in first.trainable}
        if shared := [variable.path for variable in second.trainable if id(variable) in own]:
            raise UsageError(
                f"the {first.name} and {second.name} networks share {shared[0]}, so one's optimizer "
                "would move the other: build separate layers for each, inside the network function"
            )
