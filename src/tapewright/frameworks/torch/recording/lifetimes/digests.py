"""Tell whether a weight has changed, without keeping a copy of it."""

from __future__ import annotations

from typing import Any

import torch

from tapewright.frameworks.torch.recording import internals
from tapewright.frameworks.torch.recording.measuring import numbers

_SAMPLES = 64
_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def _numbers_of(weight: Any) -> Any:
    """In a row. None for one that is gone, or whose numbers are not simply there."""
    is_plain = type(weight) in (torch.Tensor, torch.nn.Parameter) and numbers.is_plain(weight)
    if not is_plain or weight.dtype not in _TYPES or numbers.is_overheard():
        return None
    try:
        has_numbers = weight.numel() and weight.untyped_storage().size()  # sharding frees the storage
    except RuntimeError:  # it is one of `torch.func`'s wrappers
        return None
    return weight.detach().reshape(-1) if has_numbers else None


def digest(weight: Any) -> int | None:
    """The sum shows a change to a few entries, and the samples a small change to all."""
    with internals.unseen():
        if (row := _numbers_of(weight)) is None:
            return None
        total = row.sum(0, True, dtype=torch.promote_types(row.dtype, torch.float32))
        return hash(tuple(torch.cat([row[:: 1 + len(row) // _SAMPLES].to(total.dtype), total]).tolist()))


def finest_step(weight: Any) -> float | None:
    """The least change that any one of its numbers can show."""
    with internals.unseen():
        row = _numbers_of(weight)
        return None if row is None else float(row.abs().min()) * torch.finfo(row.dtype).eps / 2
