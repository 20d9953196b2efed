"""The private names of PyTorch that the hooks share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

unseen: Callable[[], Any] = torch._C.DisableTorchFunction
"""A context in which neither a mode nor a subclass of `Tensor` hears of what we do with tensors."""
push_mode: Callable[[Any], None] = torch._C._push_on_torch_function_stack
_pop_mode: Callable[[], Any] = torch._C._pop_torch_function_stack
_mode_count: Callable[[], int] = torch._C._len_torch_function_stack


def remove_mode(mode: Any) -> bool:
    """From this thread's stack, wherever it is in it. Returns whether it was there."""
    others = [_pop_mode() for _ in range(_mode_count())]
    for other in reversed(others):
        if other is not mode:
            push_mode(other)
    return mode in others


def base_of(tensor: Any) -> Any:
    """The tensor of which this one is a view, or None."""
    return tensor._base


def norms(tensors: list[Any]) -> list[Any]:
    return list(torch._foreach_norm(tensors))
