"""Gives an algorithm a network for each role: the user's where there is one, and otherwise the default."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from tapewright.errors import UsageError
from tapewright.rl.common import Array, blaming, log
from tapewright.rl.interaction.actions import Actions
from tapewright.rl.interaction.observations import Observations
from tapewright.rl.networks import defaults
from tapewright.rl.networks.custom import CustomModels, NetworkFunction
from tapewright.rl.networks.guard import Guard
from tapewright.rl.networks.layers import Dueling, Logits, Spread, Unsquash
from tapewright.rl.networks.network import Network
from tapewright.rl.networks.normalizer import Normalizer
from tapewright.rl.settings import Settings


class Networks:
    def __init__(
        self,
        settings: Settings,
        observations: Observations,
        actions: Actions,
        function: NetworkFunction | str | None = None,
        most_weights: int = defaults.MOST_WEIGHTS,
    ) -> None:
        self.settings, self.observations, self.actions = settings, observations, actions
        self.normalizer = Normalizer(observations, settings.normalize_observations)
        self.guard = Guard()
        self.made: list[Network] = []
        self.custom: list[tuple[Network, list[Array]]] = []
        """The user's own, each with inputs that it takes."""
        self._torso = partial(defaults.torso, settings, observations, most_weights=most_weights)
        self._most_weights = most_weights
        self._custom_actors: list[Network] = []
        self._custom = None
        if function is not None:
            inputs = observations.input_space(settings.normalize_observations)
            self._custom = CustomModels(function, inputs, actions.space)

    def q(self, name: str = "q", dueling: bool = False) -> Network:
        (choices,) = self.actions.choices
        if network := self._take("q", name, [choices]):
            if self._gives_probabilities(network):
                raise UsageError("the q network ends in a softmax, but Q-values are returns: remove it")
            return network
        network = self.default(name, choices + dueling)
        if dueling:
            network.stages.append(Dueling())
        return network

    def policy(self, initial_std: float, state_dependent_std: bool = False) -> Network:
        """A logit for each option. Then, for continuous actions, means and log standard deviations."""
        options, size = self.actions.options, self.actions.continuous
        network = self._take("policy", "policy", sorted({options + size, options + 2 * size}))
        if network and not size and self._gives_probabilities(network):
            network.stages.append(Logits())
        if not network and state_dependent_std and self._offers("actor"):
            network = self.actor("policy")
            network.stages.append(Unsquash())
        network = network or self.default("policy", options + size * (1 + state_dependent_std), gain=0.01)
        if size and self._example(network).shape[1] == options + size:
            network.stages.append(Spread(size, initial_std))
        return network

    def value(self, torso_of: Network | None = None) -> Network:
        shared = torso_of.stages[0] if torso_of and not self._offers("policy") else None
        return self._take("value", "value", [1]) or self.default("value", 1, torso=shared)

    def actor(self, name: str = "actor") -> Network:
        if network := self._take("actor", name, [self.actions.size]):
            self._custom_actors.append(Network(name, self.normalizer, self.guard, list(network.stages)))
            return network
        return self.default(name, self.actions.size, gain=0.01, activation="tanh")

    def critic(self, name: str = "critic") -> Network:
        return self._take("critic", name, [1]) or self.default(name, 1, torso=self._torso(self.actions.size))

    def add(self, name: str, *stages: keras.Layer) -> Network:
        """Everything made here is saved in checkpoints."""
        if any(network.name == name for network in self.made):
            raise UsageError(f"there is a network named {name} already")
        self.made.append(Network(name, self.normalizer, self.guard, list(stages)))
        return self.made[-1]

    def observe(self, observations: Array) -> None:
        """Add to the statistics by which all of them normalise."""
        self.guard.writing()
        self.normalizer.observe(observations)

    def check_roles(self, algorithm: str) -> None:
        """Call once the algorithm has its networks."""
        offered = self._custom.taken if self._custom else {}
        if unused := ", ".join(role for role, models in offered.items() if not models):
            if not any(offered.values()):
                roles = dict.fromkeys(network.name.partition("_")[0] for network in self.made)
                wanted = " or ".join(role for role in roles if role not in ("target", "temperature"))
                raise UsageError(f"the network function returned {unused}, but {algorithm} takes {wanted}")
            log.warning("%s has no use for these networks: %s", algorithm, unused)

    def check_actors(self) -> None:
        """Drive each of the user's actors to its limits, since an untrained one stays close to 0."""
        inputs = self.normalizer(self.observations.examples(32))
        for actor in self._custom_actors[:1]:
            for scale in (1.0, 1e2, 1e4):
                require_unit_range(actor.finish(inputs * scale, training=False).numpy())

    def _offers(self, role: str) -> bool:
        return self._custom is not None and role in self._custom.taken

    def _take(self, role: str, name: str, widths: Sequence[int]) -> Network | None:
        if self._custom is None or not self._offers(role):
            return None
        network = self.add(name, self._custom.take(role))
        inputs = self._inputs(role == "critic")
        with blaming(f"calling the {role} network on inputs of shape {[each.shape for each in inputs]}"):
            shape = tuple(network(*inputs).shape)
        if shape not in [(len(inputs[0]), width) for width in widths]:
            expected = " or ".join(f"(batch, {width})" for width in widths)
            raise UsageError(f"the {role} network must give shape {expected}, not {('batch', *shape[1:])}")
        if not network.trainable:
            raise UsageError(f"the {role} network has no trainable weights")
        network.traceable = _traces(network, inputs)
        self.custom.append((network, inputs))
        return network

    def default(
        self,
        name: str,
        size: int,
        gain: float = 1.0,
        activation: str | None = None,
        torso: keras.Model | None = None,
    ) -> Network:
        """The network that the settings describe, with so many outputs."""
        if torso is None:
            torso = self._torso()
        defaults.require_room(torso.output_shape[-1] * size, self._most_weights)
        head = defaults.head(self.settings, torso.output_shape[-1], size, gain, activation)
        return self.add(name, torso, head)

    def _inputs(self, with_actions: bool = False) -> list[Array]:
        observations = self.observations.examples(8)
        return [observations, self.actions.random(8, np.random.default_rng(0))][: 1 + with_actions]

    def _example(self, network: Network) -> Array:
        return np.asarray(network(*self._inputs()))

    def _gives_probabilities(self, network: Network) -> bool:
        outputs = self._example(network)
        return bool((outputs >= 0).all() and np.allclose(outputs.sum(axis=1), 1, atol=1e-5))


def require_unit_range(actions: Array) -> None:
    if (largest := np.abs(actions).max()) > 1.001:
        raise UsageError(
            f"the actor gave {largest:.3g}, but its outputs must stay in [-1, 1]: end it in tanh and do not "
            "scale them, since tapewright scales them to the environment's bounds"
        )


def _traces(network: Network, inputs: list[Array]) -> bool:
    def both_ways(*tensors: tf.Tensor) -> list[tf.Tensor]:
        return [network(*tensors, training=training) for training in (False, True)]

    specs = [tf.TensorSpec((None, *each.shape[1:]), each.dtype) for each in inputs]
    try:
        tf.function(both_ways, autograph=False).get_concrete_function(*specs)
    except Exception:  # it has just run eagerly, so tracing is what failed, in whatever way
        return False
    return True
