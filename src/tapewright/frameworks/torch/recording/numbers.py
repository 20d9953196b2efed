"""Read tensors' numbers. On a device each reading waits for it, so a step's are taken together."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import torch

from tapewright.frameworks.torch.recording import internals
from tapewright.record.events import GradientEvent


def norms(tensors: list[Any]) -> list[float | None]:
    """None for a tensor that is None, or whose numbers are not simply there."""
    found: list[float | None] = [None] * len(tensors)
    by_device = defaultdict(list)
    for index, tensor in enumerate(tensors):
        if type(tensor) is torch.Tensor and tensor.layout is torch.strided and not tensor.is_meta:
            by_device[tensor.device].append(index)
    for indices in by_device.values():
        each = internals.norms([tensors[index].detach() for index in indices])
        for index, norm in zip(indices, torch.stack(each).tolist(), strict=True):
            found[index] = norm
    return found


def watch(event: GradientEvent, losses: list[Any]) -> None:
    """What the norms of its sources show. This is done at every step."""
    known = [source.norm for source in event.sources if not source.missing]
    event.is_finite = math.isfinite(sum(filter(None, known)))
    if any(known):
        event.all_zero = False
    elif known and None not in known and any(norms(losses)):  # a loss of zero has nothing left to learn
        event.all_zero = True
