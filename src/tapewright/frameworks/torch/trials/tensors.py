"""Look at PyTorch's objects from outside. Only types are asked: a question may wake a lazy object."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import torch

from tapewright.frameworks.torch.recording import internals
from tapewright.frameworks.torch.trials.probe import Probe
from tapewright.frameworks.torch.trials.steering import Steering

probe, steering = Probe, Steering


def preload() -> None:
    """Every optimizer imports the compiler. Nothing here may compute: a pool of threads survives no fork."""
    import_module("torch._dynamo")


def seed(number: int) -> None:
    torch.manual_seed(number)


def is_tensor(value: object) -> bool:
    return issubclass(type(value), torch.Tensor)


def iterates_a_tensor(cls: type) -> bool:
    return False  # a tensor is iterated as a tuple is


def kind_of(tensor: Any) -> str:
    """One that requires a gradient is a kind of its own, since NumPy refuses it."""
    if isinstance(tensor, torch.nn.Parameter):
        return "variable"
    if tensor.requires_grad:
        return "live tensor"
    return "tensor" if tensor.dtype.is_floating_point else "discrete tensor"


def as_array(tensor: Any) -> Any:
    """None for what has no plain value, as a lazy layer's weight has not."""
    if not is_tensor(tensor) or torch.nn.parameter.is_lazy(tensor):
        return None
    with internals.unseen():
        try:
            dense = tensor.detach().to_dense()
            return (dense.float() if dense.dtype is torch.bfloat16 else dense).numpy(force=True)
        except (RuntimeError, TypeError):
            return None


def global_generators() -> dict[str, Any]:
    on_devices = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
    return {"torch": torch.default_generator} | {f"torch.cuda:{n}": each for n, each in enumerate(on_devices)}


def generator_state(value: Any) -> Any:
    """None for anything but a random generator."""
    return value.get_state() if type(value) is type(torch.default_generator) else None


def variables_of(value: Any) -> list[tuple[str, Any]]:
    """A module's own weights and buffers, and the modules in it, with their names."""
    if not issubclass(type(value), torch.nn.Module):
        return []
    held = vars(value)
    return [item for kind in ("_parameters", "_buffers", "_modules") for item in held.get(kind, {}).items()]
