"""Runs networks for acting, where the cost of a call matters more than the arithmetic.

A call into TensorFlow costs some 300 µs, and a small dense network 20 µs in NumPy. So a network that is
recognisably a chain of the layers below runs in NumPy, and any other as a graph.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import activations, layers
from numpy.lib.stride_tricks import sliding_window_view

from tapewright.rl.common import Array, Tensor
from tapewright.rl.networks.layers import Dueling, Norm, Spread, Temperature
from tapewright.rl.networks.network import Network, together

Function = Callable[[Array], Array]

_MOST_PRODUCTS = 4_000_000
"""In one convolution of one image."""
_ACTIVATIONS: dict[Any, Function] = {
    activations.linear: lambda x: x,
    activations.relu: lambda x: np.maximum(x, 0),
    activations.tanh: np.tanh,
}


class Forward:
    """The outputs of some networks, from and to NumPy arrays."""

    def __init__(self, *networks: Network) -> None:
        self._networks, self._guard = networks, networks[0].guard
        chains = [_chain(network.stages) for network in networks]
        self.in_numpy = all(chain and all(map(_translate, chain)) for chain in chains)
        self.in_numpy &= not networks[0].normalizer.unpacks
        self._graph: Any = None
        self._mirrors: list[tuple[Tensor, Array]] = []
        """Each variable's handle, and the array that stands for it in the NumPy functions."""
        if self.in_numpy:
            self._normalize = networks[0].normalizer.in_numpy(self._mirror)
            self._functions: list[list[Any]] = [
                [_translate(layer, lambda weight: self._mirror(weight.value)) for layer in chain or []]
                for chain in chains
            ]
        self._version = -1
        self._pinned: list[Tensor] = []
        """Values on their way into the mirrors."""

    def pin_weights(self) -> list[Tensor]:
        """Act in NumPy with the weights as they are now, for as long as the guard's version stands."""
        if self._version != self._guard.version:
            # The raw read copies nothing, and costs a third of `weight.numpy()`.
            read, self._version = tf.raw_ops.ReadVariableOp, self._guard.version
            self._pinned = [read(resource=handle, dtype=tf.float32) for handle, _ in self._mirrors]
        return self._pinned

    def __call__(self, observations: Array) -> list[Array]:
        if self._version != self._guard.version:
            for network in self._networks:
                self._guard.reading(network.name)
            self.pin_weights()
        if not self.in_numpy:
            return [output.numpy() for output in self._in_tensorflow(observations)]
        if self._pinned:
            for (_, array), value in zip(self._mirrors, self._pinned, strict=True):
                array[...] = value
            self._pinned = []  # XLA must copy a variable whose value is still held
        inputs, outputs = self._normalize(observations), []
        for functions in self._functions:
            values = inputs
            for function in functions:
                values = function(values)
            outputs.append(values)
        return outputs

    def _mirror(self, variable: tf.Variable) -> Array:
        self._mirrors.append((variable.handle, array := np.empty(variable.shape, np.float32)))
        return array

    def _in_tensorflow(self, observations: Array) -> Any:
        if not all(network.traceable for network in self._networks):
            return together(self._networks, observations)
        if self._graph is None:
            spec = tf.TensorSpec((None, *observations.shape[1:]), observations.dtype)
            function = tf.function(lambda batch: together(self._networks, batch), autograph=False)
            self._graph = function.get_concrete_function(spec)
        return self._graph(tf.constant(observations))


def is_dense(stages: Sequence[Any]) -> bool:
    """Whether these are made of nothing but the small layers that XLA is known to speed up on a CPU."""
    return all(is_dense(parts) if (parts := _parts(stage)) else _is_small(stage) for stage in stages)


def _is_small(layer: Any) -> bool:
    known = (layers.Concatenate, Temperature)
    is_translated = bool(_translate(layer)) and type(layer) is not layers.Conv2D
    return type(layer) in known or not isinstance(layer, keras.Layer) or is_translated


def _parts(stage: Any) -> list[Any]:
    """The operations of a Sequential or functional model. A subclass can do anything, so it has none."""
    if type(stage) is keras.Sequential:
        return list(stage.layers)
    if isinstance(stage, keras.Function) and type(stage).__module__.startswith("keras."):
        return list(stage.operations)
    return []


def _chain(stages: Sequence[Any]) -> list[Any] | None:
    """All layers in order, or None unless each feeds the next and nothing else."""
    chain = []
    for stage in stages:
        parts = _parts(stage)
        if parts and isinstance(stage, keras.Function):
            linked = all(after.input is before.output for before, after in pairwise(parts))
            if not linked or len(stage.outputs) != 1 or stage.outputs[0] is not parts[-1].output:
                return None
        inner = _chain(parts) if parts else [stage]
        if inner is None:
            return None
        chain += inner
    return chain


def _translate(layer: Any, read: Callable[[Any], Any] = lambda weight: None) -> Function | None:
    """The layer in NumPy, with the weights that `read` gives, or None if it has no exact translation."""
    kind = type(layer)
    if getattr(getattr(layer, "dtype_policy", None), "name", None) != "float32":
        return None
    if kind in (layers.InputLayer, layers.Dropout):
        return lambda x: x
    if kind is layers.Flatten and layer.data_format == "channels_last":
        return lambda x: x.reshape(len(x), -1)
    if kind is layers.Reshape:
        return lambda x: x.reshape(len(x), *layer.target_shape)
    if kind is layers.GlobalAveragePooling1D and not layer.keepdims:
        return lambda x: x.mean(axis=1 if layer.data_format == "channels_last" else 2)
    if kind is layers.Activation:
        return _ACTIVATIONS.get(layer.activation)
    if kind is layers.ReLU and (layer.max_value, layer.negative_slope, layer.threshold) == (None, 0, 0):
        return _ACTIVATIONS[activations.relu]
    if multiply := _product_of(layer):
        kernel, activate = read(layer.kernel), _ACTIVATIONS[layer.activation]
        bias = read(layer.bias) if layer.use_bias else 0
        return lambda x: activate(multiply(x, kernel) + bias)
    if kind in (layers.LayerNormalization, Norm) and _is_over_last_axis(layer) and not layer.rms_scaling:
        scale, offset = read(layer.gamma) if layer.scale else 1, read(layer.beta) if layer.center else 0
        return lambda x: _standardize(x, layer.epsilon) * scale + offset
    if kind is Dueling:
        return lambda x: x[:, :1] + x[:, 1:] - _mean(x[:, 1:])
    if kind is Spread:
        log_std = read(layer.log_std)
        return lambda x: np.concatenate([x, np.zeros_like(x[:, : layer.size]) + log_std], axis=1)
    return None


def _product_of(layer: Any) -> Callable[[Array, Array], Array] | None:
    """What a plain Dense or Conv2D does with its inputs and its kernel."""
    kind = type(layer)
    if (
        kind not in (layers.Dense, layers.Conv2D)
        or layer.activation not in _ACTIVATIONS
        or layer.lora_enabled
    ):
        return None
    if kind is layers.Dense:
        return np.matmul
    return partial(_convolve, strides=layer.strides) if _is_plain_convolution(layer) else None


def _is_over_last_axis(layer: layers.LayerNormalization) -> bool:
    rank = len((layer.get_build_config() or {}).get("input_shape", ()))
    return np.ravel(layer.axis).tolist() in ([-1], [rank - 1])


def _is_plain_convolution(layer: layers.Conv2D) -> bool:
    """And small: TensorFlow is quicker at a large one, above all on a GPU."""
    form = layer.padding, layer.data_format, tuple(layer.dilation_rate), layer.groups
    shape = (layer.get_build_config() or {}).get("input_shape")
    if form != ("valid", "channels_last", (1, 1), 1) or not shape or None in shape[1:]:
        return False
    products = prod(shape[1:3]) // prod(layer.strides) * prod(layer.kernel.shape)
    return products <= _MOST_PRODUCTS


def _convolve(images: Array, kernel: Array, strides: tuple[int, int]) -> Array:
    """As one matrix product, with a row for each patch."""
    patches = sliding_window_view(images, kernel.shape[:3], axis=(1, 2, 3))[
        :, :: strides[0], :: strides[1], 0
    ]
    rows: Array = patches.reshape(-1, prod(kernel.shape[:3])) @ kernel.reshape(-1, kernel.shape[3])
    return rows.reshape(*patches.shape[:3], -1)


def _mean(values: Array) -> Array:
    mean: Array = values.sum(axis=-1, keepdims=True) / values.shape[-1]  # `mean` is slow on small arrays
    return mean


def _standardize(values: Array, epsilon: float) -> Array:
    centred = values - _mean(values)
    standard: Array = centred / np.sqrt(_mean(centred * centred) + epsilon)
    return standard
