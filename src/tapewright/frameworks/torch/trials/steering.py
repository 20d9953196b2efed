"""Takes training out of a program's hands, so that two versions of it can be compared step by step.

No backward pass runs. Whichever tensor is then asked for its `.grad` has a made-up one, and a weight is also
moved a little off its initial value when it is first asked. Neither depends on what the program computes,
so its own updates move the weights along one path, whether its gradients flow or not.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from tapewright.frameworks.torch.trials import probe
from tapewright.record.patches import Patches
from tapewright.record.positions import Stack
from tapewright.record.stacks import Stacks

_SHIFT, _SLOPE = 0.1, 0.3
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))  # its multiples never fall into a pattern
_TURN = 0.6
"""From each pass to the next, so that the weights circle and do not run off to where nothing is finite."""


class Steering(Patches):
    def __init__(
        self, stacks: Stacks, before_step: Callable[[Stack], None], _: Callable[[Stack], bool]
    ) -> None:
        """`before_step` is called before each gradient. A tensor that nothing updates is never moved."""
        super().__init__()
        self._stacks, self._before_step = stacks, before_step
        self._stored = torch.Tensor.grad
        self._passes = 0
        self._losses: list[float] = []
        self._fed: Any = WeakIdKeyDictionary()
        """For each tensor, the last pass that its `.grad` accounts for."""
        self._numbers: Any = WeakIdKeyDictionary()
        """For each weight, which one it is among those of its shape."""
        self._shapes: Counter[tuple[int, ...]] = Counter()

    def __enter__(self) -> Steering:
        self.wrap(torch.autograd, "backward", self._backward)
        self.wrap(torch.autograd, "grad", self._grad)
        # `torch.func.grad` does not ask autograd about a loss that was cut off.
        self.wrap(import_module("torch._functorch.eager_transforms"), "_autograd_grad", self._grad)
        self.wrap(torch.optim.Optimizer, "add_param_group", _accepting_any_tensor)
        self.replace(torch.Tensor, "grad", property(self._read, self._write, lambda t: self._write(t, None)))
        self.enter_context(import_module("torch._dynamo").config.patch(disable=True))  # its lines must show
        return self

    def losses(self) -> list[float]:
        """The targets of the gradient calls since this was last asked, each summed."""
        losses, self._losses = self._losses, []
        return losses

    def _backward(self, _: Any, tensors: Any, grad_tensors: Any = None, *__: Any, **___: Any) -> None:
        self._take(tensors, grad_tensors)
        self._passes += 1

    def _grad(
        self, _: Any, outputs: Any, inputs: Any, grad_outputs: Any = None, *__: Any, **options: Any
    ) -> Any:
        self._take(outputs, grad_outputs)
        made_up = [self._made_up(each, index) for index, each in enumerate(_listed(inputs))]
        if options.get("is_grads_batched"):
            return tuple(each.expand(len(_listed(grad_outputs)[0]), *each.shape) for each in made_up)
        return tuple(made_up)

    def _take(self, targets: Any, weights: Any) -> None:
        self._before_step(self._stacks.here().stack)
        with suppress(RuntimeError):  # under `vmap`, no number can be read
            self._losses.append(probe.total(_listed(targets)))
            self._losses += [probe.total([each]) for each in _listed(weights) if each is not None]

    def _read(self, tensor: Any) -> Any:
        is_weight = isinstance(tensor, torch.nn.Parameter)
        has_one = tensor.requires_grad if is_weight else tensor.is_floating_point()
        if not has_one or not self._passes:
            return self._stored.__get__(tensor)
        if self._fed.get(tensor, 0) < self._passes:
            earlier = self._stored.__get__(tensor) if tensor.is_leaf else None
            gradient = self._made_up(tensor, self._number(tensor) if is_weight else 0)
            self._write(tensor, gradient if earlier is None else earlier + gradient)
        return self._stored.__get__(tensor)

    def _write(self, tensor: Any, gradient: Any) -> None:
        self._fed[tensor] = self._passes
        self._stored.__set__(tensor, gradient)

    def _number(self, weight: Any) -> int:
        if weight not in self._numbers:
            shape = tuple(weight.shape)
            self._shapes[shape] += 1
            self._numbers[weight] = self._shapes[shape]
            # Zeros and ones hide mistakes, such as one entry taken for another. Signs are kept.
            noise = np.random.default_rng([self._shapes[shape], *shape]).uniform(-_SHIFT, _SHIFT, shape)
            values = weight.data
            values += torch.as_tensor(noise).to(values) * torch.where(values == 0, 1, values)
        return int(self._numbers[weight])

    def _made_up(self, tensor: Any, number: int) -> Any:
        angles = torch.arange(tensor.numel(), dtype=torch.float32, device=tensor.device) * _GOLDEN_ANGLE
        waves = torch.sin(angles + (1.0 + number + _TURN * self._passes))
        return (_SLOPE * waves).reshape(tensor.shape).to(tensor.dtype)


def _accepting_any_tensor(original: Callable[..., None], optimizer: Any, param_group: Any) -> None:
    """An optimizer refuses a tensor that is no leaf, and the original would end before its first loss."""
    if isinstance(param_group, dict) and not isinstance(param_group["params"], set):
        param_group["params"] = _listed(param_group["params"])
        for each in param_group["params"]:
            if isinstance(each, torch.Tensor) and not each.is_leaf:
                each.retain_grad()
    original(optimizer, param_group)


def _listed(given: Any) -> list[Any]:
    return [given] if given is None or isinstance(given, torch.Tensor) else list(given)
