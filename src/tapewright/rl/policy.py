"""A trained agent's way from an observation to an action."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Discrete, Space

from tapewright.errors import UsageError
from tapewright.rl.common import Array, State, Tensor
from tapewright.rl.interaction import masks
from tapewright.rl.interaction.spaces import as_batch, batch_of, leaf_values, leaves_of, nested
from tapewright.rl.networks import witness
from tapewright.rl.networks.forward import Forward
from tapewright.rl.networks.network import Network, assign

if TYPE_CHECKING:
    from tapewright.rl.networks.distributions import Distribution
    from tapewright.rl.networks.factory import Networks

_WITNESSES = 4


class Policy:
    """What `load` returns. Its public members are `act`, `act_batch`, `seed` and the two spaces."""

    def __init__(self, networks: Networks, distribution: Distribution, network: Network, *others: Network):
        """`others` run beside the policy's network in `forward`, for algorithms that want a value too."""
        self.observation_space: Space[Any] = networks.observations.space
        self.action_space: Space[Any] = networks.actions.space
        self.network, self.distribution, self.forward = network, distribution, Forward(network, *others)
        self.observations, self.actions = networks.observations, networks.actions
        self.is_masked = networks.settings.action_mask
        self._rng = np.random.default_rng()

    def act(self, observation: Any, *, mask: Any = None, greedy: bool = True) -> Any:
        """One action, in the environment's own units, for one raw observation.

        With `greedy=False` it explores as it did at the end of training. `mask` is 1 for a legal choice.
        """
        batch = self._act(as_batch(self.observation_space, observation), mask, greedy)
        parts = zip(leaves_of(self.action_space), leaf_values(self.action_space, batch), strict=True)
        return nested(self.action_space, (int(a[0]) if isinstance(s, Discrete) else a[0] for s, a in parts))

    def act_batch(self, observations: Any, *, mask: Any = None, greedy: bool = True) -> Any:
        """`act` on a list of observations, or on a Gymnasium vector's. Gives what such a vector takes."""
        return self._act(batch_of(self.observation_space, observations), mask, greedy)

    def seed(self, seed: int) -> None:
        """Make the actions that are not greedy repeatable."""
        self._rng = np.random.default_rng(seed)

    def outputs(self, observations: Array, mask: Array) -> list[Array]:
        """Of `forward`, for a batch of encoded observations, with the illegal choices ruled out."""
        own, *others = self.forward(observations)
        return [masks.legal(own, mask), *others]

    def choose(self, observations: Array, mask: Array, greedy: bool = True) -> Array:
        """The agent's own actions, likewise."""
        outputs = self.outputs(observations, mask)[0]
        return self.distribution.mode(outputs) if greedy else self.distribution.sample(outputs, self._rng)

    def graph(self, observations: Any, mask: Tensor = None) -> Tensor:
        """Greedy `act` in TensorFlow operations, for a batch: what an export traces."""
        xp = tf.experimental.numpy
        outputs = self.network(self.observations.encode(observations, xp))
        if self.is_masked:
            mask = masks.observed(self.observation_space, observations, xp) if mask is None else mask
            outputs = masks.legal(outputs, tf.reshape(tf.cast(mask, tf.bool), (-1, self.actions.options)), xp)
        return self.actions.decode(self.distribution.mode(outputs, xp), xp)

    @property
    def needs_mask(self) -> bool:
        """Whether one has to be given beside the observation."""
        return self.is_masked and not masks.is_observed(self.observation_space)

    def _act(self, batch: Any, mask: Any, greedy: bool) -> Any:
        return self.actions.decode(self.choose(*self.encode(batch, mask), greedy))

    def encode(self, batch: Any, mask: Any) -> tuple[Array, Array]:
        """Raw observations and what the user gave as their masks, as `outputs` takes them."""
        encoded = self.observations.encode(batch)
        if mask is None and self.needs_mask:  # it has never learned to avoid an illegal action
            raise UsageError("this policy was trained with action masks, so it needs one to act: pass mask=")
        if mask is None and not self.is_masked:
            mask = np.ones((len(encoded), 0), bool)
        elif not self.actions.choices:
            raise UsageError(f"a mask rules out discrete choices, and {self.action_space} has none")
        else:
            mask = masks.observed(self.observation_space, batch) if mask is None else mask
            mask = masks.conform(self.actions, mask, len(encoded))
            if masks.dead_ends(self.actions, mask).any():
                raise UsageError("the mask leaves no legal choice")
        return encoded, mask

    @property
    def variables(self) -> list[Any]:
        """All that acting depends on."""
        return [*self.network.normalizer.variables, *self.network.weights]

    def saved(self, observations: Array) -> State:
        """Its weights, and what it makes of these encoded observations and of some made-up ones."""
        inputs = np.concatenate([observations[:_WITNESSES], self.observations.examples(_WITNESSES)])
        seen = witness.take(self.network, self._outputs, [inputs])
        return {"weights": [variable.numpy() for variable in self.variables], "witness": seen}

    def set_weights(self, weights: list[Array]) -> None:
        assign(self.variables, weights)

    def restore(self, saved: State) -> None:
        self.set_weights(saved["weights"])
        witness.check(self.network, self._outputs, saved.get("witness"))

    def _outputs(self, observations: Array) -> Array:
        return self.forward(observations)[0]
