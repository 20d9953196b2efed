"""A trained agent's way from an observation to an action."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Discrete, Space

from tapewright.rl.common import Array, State, Tensor
from tapewright.rl.interaction.spaces import as_batch
from tapewright.rl.networks import witness
from tapewright.rl.networks.forward import Forward
from tapewright.rl.networks.network import Network, assign

if TYPE_CHECKING:
    from tapewright.rl.networks.distributions import Distribution
    from tapewright.rl.networks.factory import Networks

_WITNESSES = 4


class Policy:
    """What `load` returns. Its public members are `act`, `seed` and the two spaces."""

    def __init__(self, networks: Networks, distribution: Distribution, network: Network, *others: Network):
        """`others` run beside the policy's network in `forward`, for algorithms that want a value too."""
        self.observation_space: Space[Any] = networks.observations.space
        self.action_space: Space[Any] = networks.actions.space
        self.network, self.distribution, self.forward = network, distribution, Forward(network, *others)
        self._observations, self._actions = networks.observations, networks.actions
        self._rng = np.random.default_rng()

    def act(self, observation: Any, *, greedy: bool = True) -> Any:
        """One action, in the environment's own units, for one raw observation.

        With `greedy=False` it explores as it did at the end of training.
        """
        encoded = self._observations.encode(as_batch(self.observation_space, observation))
        action = self._actions.decode(self.choose(encoded, greedy))[0]
        return int(action) if isinstance(self.action_space, Discrete) else action

    def seed(self, seed: int) -> None:
        """Make the actions that are not greedy repeatable."""
        self._rng = np.random.default_rng(seed)

    def choose(self, observations: Array, greedy: bool = True) -> Array:
        """The agent's own actions, for a batch of encoded observations."""
        outputs = self.forward(observations)[0]
        return self.distribution.mode(outputs) if greedy else self.distribution.sample(outputs, self._rng)

    def graph(self, observations: Any) -> Tensor:
        """Greedy `act` in TensorFlow operations, for a batch: what an export traces."""
        xp = tf.experimental.numpy
        outputs = self.network(self._observations.encode(observations, xp))
        return self._actions.decode(self.distribution.mode(outputs, xp), xp)

    @property
    def variables(self) -> list[Any]:
        """All that acting depends on."""
        return [*self.network.normalizer.variables, *self.network.weights]

    def saved(self, observations: Array) -> State:
        """Its weights, and what it makes of these encoded observations and of some made-up ones."""
        inputs = np.concatenate([observations[:_WITNESSES], self._observations.examples(_WITNESSES)])
        self.forward.refresh()
        seen = witness.take(self.network, self._outputs, [inputs])
        self.forward.refresh()
        return {"weights": [variable.numpy() for variable in self.variables], "witness": seen}

    def set_weights(self, weights: list[Array]) -> None:
        assign(self.variables, weights)
        self.forward.refresh()

    def restore(self, saved: State) -> None:
        self.set_weights(saved["weights"])
        witness.check(self.network, self._outputs, saved.get("witness"))

    def _outputs(self, observations: Array) -> Array:
        return self.forward(observations)[0]
