"""The critics of DDPG, TD3 and SAC, with their target networks."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import tensorflow as tf

from tapewright.rl.common import Tensor
from tapewright.rl.learning import losses
from tapewright.rl.learning.replay import Transitions
from tapewright.rl.networks.factory import Networks
from tapewright.rl.networks.network import Network


class Critics:
    """An actor seeks out whatever a critic overrates. With several, the lowest estimate counts."""

    def __init__(self, networks: Networks, count: int) -> None:
        names = ["critic", *(f"critic_{number}" for number in range(2, count + 1))]
        self.trained = [networks.critic(name) for name in names]
        self.targets = [networks.critic(f"target_{name}") for name in names]
        self.move_targets(1.0)

    def value(self, observations: Tensor, actions: Tensor) -> Tensor:
        return _lowest(self.trained, observations, actions)

    def target_value(self, observations: Tensor, actions: Tensor) -> Tensor:
        return _lowest(self.targets, observations, actions)

    def loss(self, batch: Transitions, targets: Tensor, report: Callable[[str, Tensor], None]) -> Tensor:
        values = [critic(batch.observations, batch.actions, training=True)[:, 0] for critic in self.trained]
        report("mean_q", values[0])
        report("td_error", tf.abs(targets - values[0]))
        return tf.add_n([losses.squared_error(each, targets, batch.weights) for each in values])

    def move_targets(self, rate: float) -> None:
        for target, critic in zip(self.targets, self.trained, strict=True):
            target.follow(critic, rate)


def at_a_bound(actions: Tensor) -> Tensor:
    return tf.abs(actions) > 0.99


def _lowest(critics: list[Network], observations: Tensor, actions: Tensor) -> Tensor:
    return reduce(tf.minimum, [critic(observations, actions)[:, 0] for critic in critics])
