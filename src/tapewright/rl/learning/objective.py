"""A loss, and one step of gradient descent on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tapewright.rl.common import Tensor
from tapewright.rl.learning.adam import Adam
from tapewright.rl.networks.network import Network, distinct
from tapewright.rl.settings import Settings

_NO_STEP = -1.0


@dataclass
class Objective:
    """One loss and the networks it trains. It gets an optimizer of its own."""

    name: str
    loss: Callable[[Any], Tensor]
    trains: Sequence[Network]
    target: Callable[[Any], Tensor] | None = None
    """What the loss regresses to, if networks compute it. It is proved to carry no gradient."""
    rate_factor: float = 1.0
    every: int = 1
    """Take a step in only one of this many updates."""
    then: Callable[[], None] | None = None
    """Runs after each step, in the same graph."""
    apart: bool = False
    """It shares no network with the other objectives, so that it may run beside them."""

    @property
    def variables(self) -> list[keras.Variable]:
        return distinct(variable for network in self.trains for variable in network.trainable)


class Descent:
    """An objective with its optimizer."""

    def __init__(self, objective: Objective, settings: Settings) -> None:
        self._objective, self._weights = objective, objective.variables
        self._optimizer = Adam(self._weights, settings.adam_epsilon, settings.max_gradient_norm)
        owner = {id(weight): net.name for net in reversed(objective.trains) for weight in net.trainable}
        self._layers: dict[str, list[int]] = {}
        for index, weight in enumerate(self._weights):
            layer = weight.path.split("/")[-2:][0]
            self._layers.setdefault(f"gradient_norm/{owner[id(weight)]}/{layer}", []).append(index)
        self.names = [f"loss/{objective.name}", *self._layers]
        self.latest = tf.Variable([0.0, _NO_STEP], trainable=False)
        """The loss and the norm of the whole gradient, in the latest step."""
        self._figures = tf.Variable(tf.zeros(len(self.names)), trainable=False)

    @property
    def variables(self) -> list[Any]:
        self._refresh_figures()
        return [self._figures, *self._optimizer.variables]

    def figures(self) -> list[float]:
        """By `names`."""
        self._refresh_figures()
        return list(self._figures.numpy().tolist())

    def maybe_step(self, batch: Any, rate: Tensor, count: Tensor) -> None:
        if self._objective.every == 1:
            self._step(batch, rate)
        else:
            tf.cond(count % self._objective.every == 0, lambda: self._step(batch, rate), lambda: None)

    def _refresh_figures(self) -> None:
        """In the graph, the norm of each layer would be a fifth of what there is to compile."""
        loss, norm = self.latest.numpy()
        if norm != _NO_STEP:  # else they are a checkpoint's
            squares = [np.square(each, dtype=np.float64).sum() for each in self._optimizer.latest_gradients()]
            norms = [np.sqrt(sum(squares[index] for index in layer)) for layer in self._layers.values()]
            self._figures.assign(tf.cast([loss, *norms], tf.float32))

    def _step(self, batch: Any, rate: Tensor) -> None:
        objective = self._objective
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([weight.value for weight in self._weights])
            loss = objective.loss(batch)
            for stage in distinct(stage for network in objective.trains for stage in network.stages):
                loss = sum(stage.losses, loss)  # the regularisers of a user's model
        gradients = [tf.convert_to_tensor(each) for each in tape.gradient(loss, self._weights)]
        norm = self._optimizer.step(gradients, rate * objective.rate_factor)
        self.latest.assign(tf.stack([loss, norm]))
        if objective.then:
            objective.then()
