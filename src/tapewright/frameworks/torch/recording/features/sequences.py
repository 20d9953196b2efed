"""Record a `Sequential` of PyTorch's plainest layers in one go, on steps whose numbers are not kept.

Its operations are known beforehand, and none cuts a gradient. Hearing of each costs more than running it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

from tapewright.frameworks.torch.recording import internals
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.record.values import Value

_WITH_WEIGHTS = {nn.Linear: "linear", nn.Conv1d: "conv1d", nn.Conv2d: "conv2d", nn.Conv3d: "conv3d"}
_ACTIVATIONS = {nn.ReLU: "relu", nn.LeakyReLU: "leaky_relu", nn.ELU: "elu", nn.GELU: "gelu", nn.SiLU: "silu"}
_POOLS = {nn.MaxPool2d: "max_pool2d", nn.AvgPool2d: "avg_pool2d", nn.AdaptiveAvgPool2d: "adaptive_avg_pool2d"}
_OTHERS = {nn.Tanh: "tanh", nn.Sigmoid: "sigmoid", nn.Flatten: "flatten"}
OPERATIONS = _WITH_WEIGHTS | _ACTIVATIONS | _POOLS | _OTHERS
_FORWARDS = {kind: kind.forward for kind in (nn.Sequential, *OPERATIONS)}


def install(recorder: Recorder) -> None:
    def call(original: Callable[..., Any], sequence: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_plain = len(args) == 1 and type(args[0]) is Tensor and not (kwargs or recorder.watching_all)
        if not (is_plain and _is_stock(sequence) and internals.is_only_mode(recorder.mode)):
            return original(sequence, *args, **kwargs)
        result = recorder.muting(original, sequence, *args)
        recorder.quietly(_record, recorder, sequence, args[0], result)
        return result

    recorder.wrap(nn.Sequential, "_call_impl", call)


def _is_stock(sequence: Any) -> bool:
    """Whether none of the program's code runs in it. A leading activation could write to the input."""
    layers = list(sequence._modules.values())
    if (
        not layers
        or type(layers[0]) not in _WITH_WEIGHTS
        or _global_forward_hooks
        or _global_forward_pre_hooks
    ):
        return False
    for layer in (sequence, *layers):
        kind = type(layer)
        if kind not in _FORWARDS or getattr(layer.forward, "__func__", None) is not _FORWARDS[kind]:
            return False
        if layer._forward_hooks or layer._forward_pre_hooks or layer._compiled_call_impl:
            return False
    return nn.Sequential not in map(type, layers) and not getattr(layers[-1], "return_indices", False)


def _record(recorder: Recorder, sequence: Any, given: Any, result: Any) -> None:
    here, inside, value_of = recorder.here(), recorder.dispatcher.stacks.inside, recorder.value_of
    value, is_on = value_of(given, here), torch.is_grad_enabled()
    layers = sequence._modules.values()
    for count, layer in enumerate(layers, 1):
        here = inside(layer, here)
        weights = [value_of(each, here) for each in layer._parameters.values() if each is not None]
        value = Value(OPERATIONS[type(layer)], (value, *weights), here.stack)
        value.is_live = is_on and any([each.is_live for each in value.parents])  # noqa: C419
        recorder.add(value, here, result if count == len(layers) else None)
