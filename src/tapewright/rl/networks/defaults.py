"""The networks that settings describe."""

from __future__ import annotations

import math
from itertools import accumulate, pairwise, zip_longest
from typing import Any

import keras
from keras import layers

from tapewright.errors import UsageError
from tapewright.rl.interaction.observations import Mixed, Observations
from tapewright.rl.networks.layers import Norm
from tapewright.rl.settings import Settings

MOST_WEIGHTS = 2**28
MOST_LAYERS = 100
BRANCH_UNITS = 128


def require_room(weights: int, most: int) -> None:
    if weights > most:
        raise UsageError(
            f"the settings ask for {weights:,} weights or more, where at most {most:,} can be meant"
        )


def torso(
    settings: Settings, observations: Observations, action_size: int = 0, *, most_weights: int
) -> keras.Model:
    """From observations to features. A critic's actions join after the convolutions."""
    if len(settings.dropout) > len(settings.hidden):
        raise UsageError("the setting dropout has more rates than hidden has layers")
    if len(settings.convolutions) + len(settings.hidden) > MOST_LAYERS:
        raise UsageError(f"the settings ask for more than {MOST_LAYERS} layers")
    build, inputs = _Builder(settings, most_weights), keras.Input(observations.input_shape)
    if isinstance(observations, Mixed):
        values = build.branches(observations, inputs)
    else:
        values = build.convolutions(inputs, "conv")
    if action_size:
        inputs = [inputs, keras.Input((action_size,))]
        values = layers.Concatenate()([values, inputs[1]])
    for number, (units, rate) in enumerate(zip_longest(settings.hidden, settings.dropout), 1):
        values = build.dense(values, units, f"dense_{number}")
        if rate:
            values = layers.Dropout(rate)(values)
    return keras.Model(inputs, values)


class _Builder:
    """Adds layers, and counts their weights before it makes them."""

    def __init__(self, settings: Settings, most_weights: int) -> None:
        self._settings, self._most_weights, self._weights = settings, most_weights, 0

    def convolutions(self, inputs: Any, name: str) -> Any:
        settings, values, shape = self._settings, inputs, inputs.shape[1:]
        for number, (filters, kernel, stride) in enumerate(settings.convolutions, 1):
            if len(shape) != 3 or (settings.padding == "valid" and min(values.shape[1:3]) < kernel):
                raise UsageError(f"the setting convolutions does not fit observations of shape {shape}")
            options = self._options(kernel * kernel * values.shape[-1], filters)
            layer = layers.Conv2D(
                filters, kernel, stride, settings.padding, name=f"{name}_{number}", **options
            )
            values = _activate(settings, layer, values)
        return layers.Flatten()(values)

    def dense(self, values: Any, units: int, name: str) -> Any:
        layer = layers.Dense(units, name=name, **self._options(values.shape[-1], units))
        return _activate(self._settings, layer, values)

    def branches(self, mixed: Mixed, inputs: Any) -> Any:
        """Each image gets as many features as all the other numbers together, so that neither drowns."""
        edges = pairwise(accumulate(mixed.sizes, initial=0))
        features: list[Any] = []
        numbers = []
        for part, (start, end) in zip(mixed.parts, edges, strict=True):
            if not part.images:
                numbers.append(inputs[:, start:end])
                continue
            image = layers.Reshape(part.space.shape if part.channels_first else part.shape)(
                inputs[:, start:end]
            )
            image = layers.Permute((2, 3, 1))(image) if part.channels_first else image
            name = f"image_{len(features) + 1}"
            features.append(self.dense(self.convolutions(image, f"{name}_conv"), BRANCH_UNITS, name))
        if numbers:
            features.append(self.dense(keras.ops.concatenate(numbers, axis=1), BRANCH_UNITS, "numbers"))
        return keras.ops.concatenate(features, axis=1)

    def _options(self, fan_in: int, units: int) -> dict[str, Any]:
        self._weights += fan_in * units
        require_room(self._weights, self._most_weights)
        return _options(self._settings, fan_in)


def head(settings: Settings, features: int, size: int, gain: float, activation: str | None) -> keras.Layer:
    options = _options(settings, features, gain) | {"activation": activation}
    layer = layers.Dense(size, name="output", **options)
    layer.build((None, features))
    return layer


def _options(settings: Settings, fan_in: int, gain: float = math.sqrt(2)) -> dict[str, Any]:
    options: dict[str, Any] = {"activation": None if settings.layer_norm else settings.activation}
    if settings.initializer == "orthogonal":
        return options | {"kernel_initializer": keras.initializers.Orthogonal(gain)}
    # Random biases spread the ReLUs' kinks over the input range, which matters with few inputs.
    bound = fan_in**-0.5
    parts = ("kernel_initializer", "bias_initializer")
    return options | {part: keras.initializers.RandomUniform(-bound, bound) for part in parts}


def _activate(settings: Settings, layer: keras.Layer, values: Any) -> Any:
    values = layer(values)
    if not settings.layer_norm:
        return values
    values = Norm(epsilon=1e-5, name=f"{layer.name}_norm")(values)
    return layers.Activation(settings.activation)(values)
