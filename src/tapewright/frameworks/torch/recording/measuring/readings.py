"""The numbers of one step, as a search reads them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import torch

from tapewright.frameworks.torch.kinds import KINDS, MAY_BE_FLAT, REPEATABLE
from tapewright.frameworks.torch.recording.measuring import numbers
from tapewright.frameworks.torch.recording.measuring.keeping import Arguments, Kept
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.graph import Array, Op
from tapewright.record.values import ENTRY, Transfer, Value

_HOMES = (torch.nn.functional, torch, torch.Tensor, torch.linalg)
_WRITES = ("inplace", "out")


class Readings:
    """The backward pass is not watched. An operation's slopes are found by doing it again, alone."""

    def __init__(self, kept: dict[Value, Kept], sources: list[Value]) -> None:
        self._kept = {value: each for value, each in kept.items() if each.is_intact}
        self._sources = sources
        self._arrays: dict[Value, Array | None] = {}
        self._slopes: dict[Value, dict[Value, Any]] = {}

    def value(self, value: Value) -> Array | None:
        if value not in self._arrays:
            tensor = self._tensor(value)
            self._arrays[value] = None if tensor is None else numbers.array(tensor)
        return self._arrays[value]

    def arriving(self, value: Value) -> list[Array]:
        return []

    def passed(self, value: Value, slot: int) -> Array | None:
        """Known only where the operation's own slope is not finite, whatever it was given."""
        parents = value.parents
        if KINDS.get(value.op) in (Op.MULTIPLY, Op.MATMUL):  # the slope of one factor is the other
            slope = self._tensor(parents[1 - slot]) if slot < 2 <= len(parents) else None
        else:
            slope = self._slopes_of(value).get(parents[slot]) if slot < len(parents) else None
        return None if slope is None or slope.isfinite().all() else numbers.array(slope)

    def are_weights_finite(self) -> bool:
        return numbers.is_finite([each.tensor for each in self._sources if isinstance(each, Leaf)])

    def flat(self, values: Iterable[Value]) -> Iterator[tuple[str, int, Value]]:
        """As in `GradientEvent.zeroed`."""
        for value in values:
            slopes = self._slopes_of(value) if value.op in MAY_BE_FLAT else {}
            for slot, parent in enumerate(value.parents):
                if parent in slopes and not slopes[parent].any():
                    yield value.op, slot, value

    def knows_slopes(self, values: Iterable[Value]) -> bool:
        return all(self._slopes_of(value) for value in values if value.op in MAY_BE_FLAT)

    def _tensor(self, value: Value) -> Any:
        if kept := self._kept.get(value):
            return kept.tensor
        if isinstance(value, Transfer) and value.op == ENTRY and value.shape == ():
            return (
                None
                if value.sample is None
                else torch.tensor(value.sample, dtype=torch.float64, device="cpu")
            )
        return None

    def _slopes_of(self, value: Value) -> dict[Value, Any]:
        if value not in self._slopes:
            arguments = self._kept[value].arguments if value in self._kept else None
            is_due = arguments and value.is_live and _is_quiet(arguments)
            self._slopes[value] = self._repeat(arguments) if arguments and is_due else {}
        return self._slopes[value]

    @torch.inference_mode(False)  # type: ignore[untyped-decorator]
    def _repeat(self, arguments: Arguments) -> dict[Value, Any]:
        name, args, kwargs = arguments
        operands = [each for each in (*args, *kwargs.values()) if isinstance(each, Value)]
        if not all(each in self._kept for each in operands):
            return {}
        copies = {each: self._kept[each].tensor.clone().requires_grad_(each.is_live) for each in operands}
        live = {each: copy for each, copy in copies.items() if copy.requires_grad}

        def given(each: Any) -> Any:
            return copies[each] if isinstance(each, Value) else each

        named = {key: given(each) for key, each in kwargs.items() if key not in _WRITES}
        for function in _functions(name):
            with suppress(RuntimeError, TypeError), torch.enable_grad():  # it was another of that name
                result = function(*map(given, args), **named)
                # Equal weights would cancel in a softmax.
                weights = torch.linspace(1, 2, result.numel()).to(result).view(result.shape)
                return dict(zip(live, torch.autograd.grad(result, [*live.values()], weights), strict=True))
        return {}


def _functions(name: str) -> list[Callable[..., Any]]:
    found = [getattr(home, name.removeprefix("linalg_"), None) for home in _HOMES]
    return list(filter(None, found[-1:] if name.startswith("linalg_") else found))


def _is_quiet(arguments: Arguments) -> bool:
    """Whether doing it again draws no random number and gives no warning."""
    name, args, kwargs = arguments
    if KINDS.get(name) is Op.ERROR:
        return name in REPEATABLE and len({each.shape for each in args if isinstance(each, Value)}) == 1
    return name in REPEATABLE and not ("softmax" in name and kwargs.get("dim", 0) is None)
