"""Tell whether a weight has changed, without keeping a copy of it."""

from __future__ import annotations

from typing import Any

import torch

_SAMPLES = 64


def numbers_of(weight: Any) -> Any:
    """In a row. None for one that is gone, or whose numbers are not simply there."""
    is_plain = type(weight) in (torch.Tensor, torch.nn.Parameter) and weight.layout is torch.strided
    if not is_plain or weight.is_meta or not weight.is_floating_point() or weight.is_nested:
        return None
    has_numbers = weight.numel() and weight.untyped_storage().size()  # sharding frees the storage
    return weight.detach().reshape(-1) if has_numbers else None


def digest(weight: Any) -> int | None:
    """The sum shows a change to a few entries, and the samples a small change to all."""
    if (row := numbers_of(weight)) is None:
        return None
    samples = row[:: 1 + len(row) // _SAMPLES].float()
    return hash(tuple(torch.cat([samples, row.sum(0, True, dtype=torch.float32)]).tolist()))


def finest_step(weight: Any) -> float | None:
    """The least change that any one of its numbers can show."""
    row = numbers_of(weight)
    return None if row is None else float(row.abs().min()) * torch.finfo(row.dtype).eps / 2
