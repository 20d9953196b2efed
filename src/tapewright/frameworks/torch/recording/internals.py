"""The private names of PyTorch that the hooks share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import _disable_current_modes

dispatch_mode_count: Callable[[], int] = torch._C._len_torch_dispatch_stack
_push_mode: Callable[[Any], None] = torch._C._push_on_torch_function_stack
_pop_mode: Callable[[], Any] = torch._C._pop_torch_function_stack
mode_count: Callable[[], int] = torch._C._len_torch_function_stack
is_tracing: Callable[[], bool] = torch._C._is_tracing
"""Whether `torch.jit.trace` is, which would take our reading of a shape for the program's."""
is_in_transform: Callable[[], bool] = torch._C._are_functorch_transforms_active
"""Inside `vmap`, `func.grad` and their kin, a tensor is a wrapper whose numbers cannot be read."""


def unseen() -> Any:
    """A context in which neither a mode nor a subclass of `Tensor` hears of what we do with tensors."""
    return _without_any_mode() if dispatch_mode_count() else torch._C.DisableTorchFunction()


@contextmanager
def _without_any_mode() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield


def is_faking() -> bool:
    """Whether tensors have only their shapes, as they do while a graph is captured."""
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def push_mode(mode: Any) -> None:
    """Beneath the program's own, each of which pops the top one as it ends. A default device stays lowest."""
    if not mode_count():
        return _push_mode(mode)
    others = [_pop_mode() for _ in range(mode_count())][::-1]
    # `with torch.device(...)` pushes one without entering it, and is like any other.
    others.insert(isinstance(others[0], DeviceContext) and hasattr(others[0], "old_device"), mode)
    for each in others:
        _push_mode(each)
    return None


def remove_mode(mode: Any) -> bool:
    """From this thread's stack, wherever it is in it. Returns whether it was there."""
    if not mode_count():
        return False
    top = _pop_mode()
    if top is mode:
        return True
    was_there = remove_mode(mode)
    _push_mode(top)
    return was_there


def is_only_mode(mode: Any) -> bool:
    """Whether nothing else follows this thread's operations."""
    is_alone = mode_count() == 1 and torch._C._get_function_stack_at(0) is mode
    return is_alone and not (dispatch_mode_count() or is_tracing() or is_in_transform())


def base_of(tensor: Any) -> Any:
    """The tensor of which this one is a view, or None."""
    return tensor._base


def norms(tensors: list[Any]) -> list[Any]:
    return list(torch._foreach_norm(tensors))
