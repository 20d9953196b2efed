"""The networks that settings describe."""

from __future__ import annotations

import math
from itertools import zip_longest
from typing import Any

import keras
from keras import layers

from tapewright.errors import UsageError
from tapewright.rl.settings import Settings

MOST_WEIGHTS = 2**28
MOST_LAYERS = 100


def require_room(weights: int, most: int) -> None:
    if weights > most:
        raise UsageError(
            f"the settings ask for {weights:,} weights or more, where at most {most:,} can be meant"
        )


def torso(
    settings: Settings, shape: tuple[int, ...], action_size: int = 0, *, most_weights: int
) -> keras.Model:
    """From observations to features. A critic's actions join after the convolutions."""
    if len(settings.dropout) > len(settings.hidden):
        raise UsageError("the setting dropout has more rates than hidden has layers")
    if len(settings.convolutions) + len(settings.hidden) > MOST_LAYERS:
        raise UsageError(f"the settings ask for more than {MOST_LAYERS} layers")
    inputs = values = keras.Input(shape)
    weights = 0
    for number, (filters, kernel, stride) in enumerate(settings.convolutions, 1):
        if len(shape) != 3 or (settings.padding == "valid" and min(values.shape[1:3]) < kernel):
            raise UsageError(f"the setting convolutions does not fit observations of shape {shape}")
        require_room(weights := weights + kernel * kernel * values.shape[-1] * filters, most_weights)
        options = _options(settings, kernel * kernel * values.shape[-1])
        layer = layers.Conv2D(filters, kernel, stride, settings.padding, name=f"conv_{number}", **options)
        values = _activate(settings, layer, values)
    if len(values.shape) > 2 or values is inputs:
        values = layers.Flatten()(values)
    if action_size:
        inputs = [inputs, keras.Input((action_size,))]
        values = layers.Concatenate()([values, inputs[1]])
    for number, (units, rate) in enumerate(zip_longest(settings.hidden, settings.dropout), 1):
        require_room(weights := weights + values.shape[-1] * units, most_weights)
        layer = layers.Dense(units, name=f"dense_{number}", **_options(settings, values.shape[-1]))
        values = _activate(settings, layer, values)
        if rate:
            values = layers.Dropout(rate)(values)
    return keras.Model(inputs, values)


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
    values = layers.LayerNormalization(epsilon=1e-5, name=f"{layer.name}_norm")(values)
    return layers.Activation(settings.activation)(values)
