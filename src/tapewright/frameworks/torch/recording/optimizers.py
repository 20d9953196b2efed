"""Record what each optimizer holds, when it clears its gradients, and when it steps."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from tapewright.frameworks.torch.recording import passes
from tapewright.frameworks.torch.recording.measuring import numbers
from tapewright.frameworks.torch.recording.measuring.judging import judge
from tapewright.frameworks.torch.recording.modules import own_parameters
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.frameworks.torch.recording.trainers import Clearing, Trainer
from tapewright.record.events import Requested
from tapewright.record.patches import hooked
from tapewright.record.positions import Stack
from tapewright.record.stacks import NO_FRAMES, Here
from tapewright.record.values import now
from tapewright.record.witnesses import Witness

_NOWHERE = Here(NO_FRAMES, None, None)
_MOST_CLEARINGS = 64


class _Stepping(threading.local):
    frame: FrameType | None = None
    """That of the outermost `step` which is running. One optimizer may wrap another."""


class Optimizers(Witness):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._steps = recorder, recorder.dispatcher.witness(Steps)
        self._stepping = _Stepping()
        self.trainers: weakref.WeakKeyDictionary[Any, Trainer] = weakref.WeakKeyDictionary()
        self.clearings: dict[tuple[Stack, Leaf], Clearing] = {}
        """By the line and the first of the leaves."""
        self.on_growth: list[Callable[[Trainer, Any], None]] = []
        """Each is given an optimizer that has just got a group of weights."""
        self.on_look: list[Callable[[Trainer, Any], None]] = []
        """Likewise, one that is about to make its `next_look`."""

    def trainer(self, optimizer: Any) -> Trainer:
        """One that is older than the recording was made nowhere."""
        return self.trainers.get(optimizer) or self.trainers.setdefault(optimizer, Trainer(NO_FRAMES))

    def sources(self, optimizer: Any) -> list[Requested]:
        tensors = parameters(optimizer)
        return [self._steps.source(self._hold(each), each, missing=each.grad is None) for each in tensors]

    def _leaves(self, trainer: Trainer, tensors: list[Any]) -> list[Leaf]:
        """A program may edit `param_groups` at any time."""
        if list(map(self._recorder.tags.get, tensors)) != trainer.leaves:
            trainer.leaves, trainer.is_settled = list(map(self._hold, tensors)), False
        return trainer.leaves

    def _hold(self, tensor: Any) -> Leaf:
        leaf = self._recorder.tags.get(tensor)
        if not isinstance(leaf, Leaf):
            leaf = self._recorder.leaf(tensor, Here(leaf.stack, None, None) if leaf else _NOWHERE)
        leaf.is_held = leaf.is_weight = True
        leaf.trainable = leaf.is_live = tensor.requires_grad
        return leaf

    def adding(self, original: Callable[..., None], optimizer: Any, param_group: Any) -> None:
        here = self._recorder.here()
        try:
            self._recorder.muting(original, optimizer, param_group)
        except ValueError:
            self._recorder.quietly(self._refused, param_group["params"], here)
            raise
        self._recorder.quietly(self._added, optimizer, here)

    def _added(self, optimizer: Any, here: Here) -> None:
        trainer = self.trainers.setdefault(optimizer, Trainer(here.stack))
        trainer.leaves = trainer.leaves + list(map(self._hold, optimizer.param_groups[-1]["params"]))
        trainer.is_settled, trainer.next_look = False, trainer.steps + 1
        for watch in self.on_growth:
            watch(trainer, optimizer)

    def _refused(self, given: Iterable[Any], here: Here) -> None:
        """An optimizer takes only leaves."""
        for tensor in given:
            if isinstance(tensor, torch.Tensor) and not tensor.is_leaf:
                value = self._recorder.value_of(tensor, here)
                source = Requested(value, "", value.shape, False, False, missing=True, is_derived=True)
                taken = passes.begin(self._recorder, value, here.stack)
                event = taken.event(self._recorder, [source])
                event.sources_at = here.stack
                judge(self._recorder, event, taken)

    def clearing(self, original: Callable[..., None], owner: Any, *args: Any, **kwargs: Any) -> None:
        """For the `zero_grad` of an optimizer or of a module."""
        self._recover()
        self._recorder.muting(original, owner, *args, **kwargs)
        self._recorder.quietly(self._cleared, owner, sys._getframe(1))

    def _cleared(self, owner: Any, caller: FrameType) -> None:
        if isinstance(owner, torch.nn.Module):
            values = map(self._recorder.tags.get, own_parameters(owner))
            leaves = [value for value in values if isinstance(value, Leaf)]
        else:
            trainer = self.trainer(owner)
            leaves, trainer.cleared_at = trainer.leaves or self._leaves(trainer, parameters(owner)), now()
        if leaves:
            self.note_cleared(leaves, self._recorder.here(caller).stack)

    def note_cleared(self, leaves: list[Leaf], stack: Stack) -> None:
        time, key = now(), (stack, leaves[0])
        for leaf in leaves:
            leaf.cleared_at = time
        self.clearings.pop(key, None)
        self.clearings[key] = Clearing(stack, time, leaves)
        if len(self.clearings) > _MOST_CLEARINGS:
            del self.clearings[next(iter(self.clearings))]

    def before_step(self, optimizer: Any, args: Any, kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            return None
        self._recover()
        if self._stepping.frame is not None:
            return None
        self._stepping.frame = sys._getframe(1)
        self._recorder.mute()
        trainer = self.trainers.get(optimizer)
        if trainer is None or trainer.steps + 1 >= trainer.next_look:
            self._recorder.quietly(self._look_at, optimizer)
        if len(args) > 1 and callable(args[1]):
            return (args[0], self._heard(args[1]), *args[2:]), kwargs
        return (
            (args, kwargs | {"closure": self._heard(closure)}) if (closure := kwargs.get("closure")) else None
        )

    def _look_at(self, optimizer: Any) -> None:
        trainer = self.trainer(optimizer)
        self._leaves(trainer, parameters(optimizer))
        with self._recorder.dispatcher.lock:
            for watch in self.on_look:
                watch(trainer, optimizer)

    def _heard(self, closure: Callable[[], Any]) -> Callable[[], Any]:
        """The forward and the backward pass may run inside the step."""

        def run(_: object) -> Any:
            frame, self._stepping.frame = self._stepping.frame, None
            self._recorder.listen()
            began, loss = now(), closure()
            for taken in list(self._steps.passes.values()):
                taken.is_read |= taken.time > began
            self._stepping.frame = frame
            self._recorder.mute()
            return loss

        return hooked(lambda: None, run)

    def after_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if not torch.compiler.is_compiling() and self._stepping.frame is sys._getframe(1):
            self._stepping.frame = None
            self._recorder.quietly(self.stepped, optimizer)
            self._recorder.listen()

    def stepped(self, optimizer: Any) -> None:
        trainer, tensors = self.trainer(optimizer), parameters(optimizer)
        leaves, gradients = self._leaves(trainer, tensors), [tensor.grad for tensor in tensors]
        if not trainer.is_settled:
            self.sources(optimizer)  # which names them
        held = [
            Requested(leaf, leaf.name, leaf.shape, True, leaf.trainable, gradient is None, norm)
            for leaf, gradient, norm in zip(leaves, gradients, numbers.norms(gradients), strict=True)
        ]
        with self._recorder.dispatcher.lock:
            self._steps.step(trainer, held)

    def _recover(self) -> None:
        """After a step that raised an error, which no hook hears of."""
        if self._stepping.frame is not None:
            frame: FrameType | None = sys._getframe(1)
            while frame is not None and frame is not self._stepping.frame:
                frame = frame.f_back
            if frame is None:
                self._stepping.frame = None
                self._recorder.listen()


def parameters(optimizer: Any) -> list[Any]:
    return [tensor for group in optimizer.param_groups for tensor in group["params"]]


def install(recorder: Recorder) -> None:
    witnesses = recorder.dispatcher.witnesses
    witnesses.append(Steps(recorder))
    witnesses.append(optimizers := Optimizers(recorder))
    recorder.wrap(torch.optim.Optimizer, "add_param_group", optimizers.adding)
    recorder.wrap(torch.optim.Optimizer, "zero_grad", optimizers.clearing)
    recorder.wrap(torch.nn.Module, "zero_grad", optimizers.clearing)
    recorder.patches.enter_context(register_optimizer_step_pre_hook(optimizers.before_step))
    recorder.patches.enter_context(register_optimizer_step_post_hook(optimizers.after_step))
