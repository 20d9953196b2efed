"""Read tensors' numbers. On a device each reading waits for it, so a step's are taken together."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator
from typing import Any

import torch
from torch import Tensor

from tapewright.frameworks.torch.recording import internals
from tapewright.frameworks.torch.recording.tags import Tags
from tapewright.graph import Array
from tapewright.record.values import Value

_SMALLEST_SURE = 1e-15
"""Below this the squares may have vanished."""
_IN_NUMPY = (torch.float16, torch.float32, torch.float64)

# Private names of PyTorch.
_PLAIN_DISPATCH = Tensor.__torch_dispatch__
_largest = torch._foreach_norm


def is_plain(tensor: Any) -> bool:
    """Whether its numbers are simply there. A sharded or a fake tensor has a dispatch of its own."""
    kind = type(tensor)
    if kind is not Tensor and getattr(kind, "__torch_dispatch__", None) is not _PLAIN_DISPATCH:
        return False
    return tensor.layout is torch.strided and not (tensor.is_meta or tensor.is_nested or tensor.is_quantized)


def is_overheard() -> bool:
    """Whether an operation of ours would be traced, transformed or captured with the program's."""
    if internals.is_in_transform() or internals.dispatch_mode_count() or internals.is_tracing():
        return True
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def norms(tensors: list[Any]) -> list[float | None]:
    """Each is zero only if every element is, and finite if every element is. None where it cannot be read."""
    if is_overheard():
        return [None] * len(tensors)
    if set(map(type, tensors)) == {Tensor}:  # as on nearly every step
        try:
            usual = _read(internals.norms(tensors))
        except RuntimeError:  # one is sparse, or has no numbers
            return _with_care(tensors)
        if min(usual) >= _SMALLEST_SURE and sum(usual) < math.inf:
            return [*usual]
    return _with_care(tensors)


def _with_care(tensors: list[Any]) -> list[float | None]:
    found: list[float | None] = [None] * len(tensors)
    readable = _readable(tensors)
    if not readable:
        return found
    doubtful = {}
    for index, norm in zip(readable, _read(internals.norms(list(readable.values()))), strict=True):
        found[index] = norm
        if (norm < _SMALLEST_SURE or norm == math.inf) and readable[index].numel():
            doubtful[index] = readable[index]
    sizes = _read(_largest(list(doubtful.values()), math.inf)) if doubtful else []
    for (index, tensor), size in zip(doubtful.items(), sizes, strict=True):
        is_scalable = 0 < size < math.inf
        found[index] = size * float((tensor.abs().cpu().double() / size).norm()) if is_scalable else size
    return found


def _readable(tensors: list[Any]) -> dict[int, Any]:
    found = {}
    for index, tensor in enumerate(tensors):
        if tensor is not None and tensor.is_sparse:
            tensor = tensor.detach().coalesce().values()
        if is_plain(tensor):
            found[index] = tensor.detach() if tensor.requires_grad else tensor
    return found


def _read(singles: list[Any]) -> list[float]:
    if singles[0].is_cpu or len({each.device for each in singles}) > 1:
        return list(map(Tensor.item, singles))
    return list(torch.stack(singles).tolist())


def is_finite(tensors: list[Any]) -> bool:
    return all(math.isfinite(norm or 0) for norm in norms(tensors))


def array(tensor: Any) -> Array | None:
    """A copy, since a tensor that NumPy has seen can no longer be resized."""
    is_foreign = tensor.is_floating_point() and tensor.dtype not in _IN_NUMPY
    try:
        copy = tensor.detach().to("cpu", torch.float32 if is_foreign else tensor.dtype, copy=True)
        return copy.numpy(force=True)
    except (RuntimeError, TypeError):  # NumPy is missing, or has no such type
        return None


def singles(tensors: list[Any]) -> list[float]:
    """Those that can be read, of tensors with one element."""
    return [abs(each.item()) for each in tensors if is_plain(each)]


def living(tags: Tags, values: Container[Value]) -> Iterator[tuple[Value, Any]]:
    """Those of the values whose tensors the program still holds."""
    return ((value, tensor) for tensor, value in tags.items() if value in values and is_plain(tensor))
