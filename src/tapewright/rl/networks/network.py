"""A Keras model in one role, with whatever the library puts before and after it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import tensorflow as tf

from tapewright.errors import UsageError
from tapewright.rl.common import Tensor
from tapewright.rl.networks.guard import Guard
from tapewright.rl.networks.normalizer import Normalizer


@dataclass(eq=False)
class Network:
    name: str
    normalizer: Normalizer
    guard: Guard
    stages: list[keras.Layer]
    """Called one after the other. Two networks may begin with the same stage, a shared torso."""
    traceable: bool = True
    """False for a user's model that only runs eagerly."""

    def __call__(self, observations: Tensor, actions: Tensor = None, *, training: bool = False) -> Tensor:
        self.guard.reading(self.name)
        values = self.normalizer(observations)
        return self.finish(values if actions is None else [values, tf.convert_to_tensor(actions)], training)

    def then(self, *layers: keras.Layer) -> Network:
        """This very network, with layers after it that have no weights."""
        longer = replace(self, stages=[*self.stages, *layers])
        longer(self.normalizer.observations.examples(1))  # which builds them
        if any(layer.weights for layer in layers):
            raise UsageError("the layers given to `then` must have no weights: use `networks.add` for those")
        return longer

    def finish(self, values: Any, training: bool, start: int = 0) -> Tensor:
        for stage in self.stages[start:]:
            values = stage(values, training=training)
        values = tf.cast(values, tf.float32)
        return values[:, None] if values.shape.rank == 1 else values

    def with_drive(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """An actor's actions in training, and what its final tanh made them from."""
        *body, head = self.stages
        if type(head) is keras.layers.Dense and head.activation is keras.activations.tanh and body:
            features = replace(self, stages=body)(observations, training=True)
            drive = tf.cast(features @ head.kernel + head.bias, tf.float32)
            return tf.tanh(drive), drive
        # A user's model hides it, so it is worked back from the actions, for as long as rounding allows.
        actions = self(observations, training=True)
        return actions, tf.atanh(tf.clip_by_value(actions, -1 + 1e-7, 1 - 1e-7))

    @property
    def variables(self) -> list[keras.Variable]:
        """All that changes, down to the state of dropout's random generator."""
        self.guard.writing()  # the caller may
        return [variable for stage in self.stages for variable in stage.variables]

    @property
    def weights(self) -> list[keras.Variable]:
        self.guard.writing()
        return [weight for stage in self.stages for weight in stage.weights]

    @property
    def trainable(self) -> list[keras.Variable]:
        self.guard.writing()
        return [weight for stage in self.stages for weight in stage.trainable_weights]

    def shares_weights_with(self, other: Network) -> bool:
        return not {id(weight) for weight in self.weights}.isdisjoint(map(id, other.weights))

    def follow(self, leader: Network, rate: float = 1.0) -> None:
        """Move this target network's weights towards the leader's, by default the whole way."""
        for own, other in zip(self.weights, leader.weights, strict=True):
            goal = other.value
            if rate != 1 and "float" in own.dtype:
                now = own.value.read_value()
                goal = now + rate * (goal - now)
            own.value.assign(goal, read_value=False)


def together(networks: Sequence[Network], observations: Tensor, training: bool = False) -> list[Tensor]:
    """Each network's output. A torso that all of them share runs once."""
    first = networks[0]
    for network in networks:
        network.guard.reading(network.name)
    values, start = first.normalizer(observations), 0
    if len(networks) > 1 and all(network.stages[0] is first.stages[0] for network in networks):
        values, start = first.stages[0](values, training=training), 1
    return [network.finish(values, training, start) for network in networks]


def distinct(variables: Iterable[Any]) -> list[Any]:
    """Without repeats, by identity: variables compare element by element."""
    return list({id(variable): variable for variable in variables}.values())


def assign(variables: Sequence[Any], values: Sequence[Any]) -> None:
    """Give variables their saved values."""
    have, saved = ([tuple(each.shape) for each in group] for group in (variables, values))
    if have != saved:
        raise UsageError(f"the saved weights do not fit this network: it has shapes {have}, and they {saved}")
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
