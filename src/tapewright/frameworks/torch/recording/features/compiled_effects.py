"""What can be told of a compiled function from outside: its results, its backward passes and its steps."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tapewright.frameworks.torch.recording.operations import tensors_in
from tapewright.frameworks.torch.recording.optimizers import Optimizers, parameters
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.record.values import CALL, Call

_CLEARED_INSIDE = "its gradients are applied and cleared inside `torch.compile`"
_MOST_NAMED, _MOST_INPUTS = 3, 64


class _Awaited(NamedTuple):
    """An optimizer that has gradients to apply."""

    optimizer: Any
    version: int
    """How often its weights have been written to."""
    without: list[Any]
    """Those that have none."""


class _Thread(threading.local):
    awaited: Sequence[_Awaited] = ()


class Effects:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._thread = recorder, _Thread()
        self._steps = recorder.dispatcher.witness(Steps)
        self._optimizers = recorder.dispatcher.witness(Optimizers)

    def await_steps(self) -> None:
        """As the function begins, and after each backward pass in it."""
        self._find_steps()
        if latest := self._steps.latest:
            trainers = list(self._optimizers.trainers.items())
            due = [optimizer for optimizer, trainer in trainers if trainer.stepped_at < latest.time]
            self._thread.awaited = [_Awaited(each, _version(each), _without_gradient(each)) for each in due]

    def returned(self, given: Any, result: Any) -> None:
        self._find_steps()
        recorder, here = self._recorder, self._recorder.here()
        # Autograd's own graph shows what is behind the others.
        inputs = tuple(v for v in map(recorder.tags.get, tensors_in([given])) if v and not v.is_live)
        if result is None:  # older versions do not show it, so any tensor that is new to the record may be it
            recorder.thread.unseen_inputs = inputs + (recorder.thread.unseen_inputs or ())[:_MOST_INPUTS]
        for tensor in tensors_in(result.values() if isinstance(result, Mapping) else [result]):
            if recorder.tags.get(tensor) is not None:
                continue
            if tensor.grad_fn is not None:
                recorder.value_of(tensor, here).parents += inputs
            elif not tensor.requires_grad:
                recorder.add(Call(CALL, inputs, here.stack, hides_variables=True), here, tensor)

    def _find_steps(self) -> None:
        awaited, self._thread.awaited = self._thread.awaited, ()
        for optimizer, version, without in awaited:
            if _version(optimizer) == version:
                continue
            if any(weight.grad is not None for weight in parameters(optimizer)):
                self._optimizers.stepped(optimizer)
            elif latest := self._steps.latest:
                self._recorder.dispatcher.cannot_see(_CLEARED_INSIDE + self._named(without), latest.stack)

    def _named(self, weights: list[Any]) -> str:
        values = ((self._recorder.tags.get(weight), weight) for weight in weights[:_MOST_NAMED])
        names = [
            f"`{self._steps.source(value, weight).name or 'a weight'}`" for value, weight in values if value
        ]
        more = f" and {len(weights) - len(names)} more" * (len(weights) > len(names))
        return f", and there was none for {', '.join(names)}{more}" if names else ""


def _version(optimizer: Any) -> int:
    return sum(weight._version for weight in parameters(optimizer))


def _without_gradient(optimizer: Any) -> list[Any]:
    return [weight for weight in parameters(optimizer) if weight.requires_grad and weight.grad is None]
