"""Record gradient calls: `backward`, which learns its sources later, and `grad`, which names them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch import eager_transforms

from tapewright.frameworks.torch.recording import internals, passes
from tapewright.frameworks.torch.recording.by_hand import ByHand
from tapewright.frameworks.torch.recording.measuring import numbers
from tapewright.frameworks.torch.recording.measuring.judging import judge
from tapewright.frameworks.torch.recording.operations import tensors_in
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import GRAD_MODE, Recorder
from tapewright.frameworks.torch.recording.refusals import Refusals
from tapewright.frameworks.torch.recording.steps import Steps
from tapewright.frameworks.torch.recording.tags import Leaf
from tapewright.record.positions import Stack
from tapewright.record.stacks import Here
from tapewright.record.values import GRADIENT, TOTAL, Call, Gradient, Value, Variable, now


def install(recorder: Recorder) -> None:
    hooks = _Hooks(recorder)
    recorder.runs["backward"], recorder.runs["autograd.grad"] = hooks.backward, hooks.grad
    for module in (torch.autograd.functional, eager_transforms):
        recorder.wrap(module, "_autograd_grad", hooks.helper)


class _Hooks:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._dispatcher = recorder, recorder.dispatcher
        self._steps = recorder.dispatcher.witness(Steps)
        self._by_hand, self._refusals = ByHand(recorder), Refusals(recorder)
        self._stacks: dict[tuple[Stack, int], Stack] = {}

    def backward(
        self, function: Callable[..., Any], here: Here, targets: Any, *args: Any, **kwargs: Any
    ) -> Any:
        quietly = self._recorder.quietly
        quietly(self._by_hand.settle)
        self._dispatcher.before_step(here.stack)
        taken = quietly(self._begin, targets, here)
        try:
            result = function(targets, *args, **kwargs)
        except RuntimeError as error:
            if taken:
                quietly(self._refusals.explain, taken, error)
            raise
        if taken:
            quietly(self._ended, taken)
        return result

    def _begin(self, targets: Any, here: Here) -> Pass:
        recorder, tensors = self._recorder, list(tensors_in([targets]))
        values = tuple(recorder.value_of(tensor, here) for tensor in tensors)
        is_live = any(value.is_live for value in values)
        total = values[0] if len(values) == 1 else Value(TOTAL, values, here.stack, (), is_live=is_live)
        taken = passes.begin(recorder, total, self._in_this_thread(here.stack))
        self._dispatcher.count_call()
        if internals.is_in_transform():
            return taken
        taken.losses = [tensor.detach() for tensor in tensors if tensor.numel() == 1]
        for watch in recorder.before_backward:
            watch(taken, tensors)
        return taken

    def _in_this_thread(self, stack: Stack) -> Stack:
        """Passes are told apart by their stacks, and threads often run the same lines."""
        key = stack, threading.get_ident()
        if key not in self._stacks:
            is_main = threading.current_thread() is threading.main_thread()
            self._stacks[key] = stack if is_main else Stack(stack.frames)
        return self._stacks[key]

    def _ended(self, taken: Pass) -> None:
        _drop_hidden_cuts(taken)
        with self._dispatcher.lock:
            self._steps.add(taken)
        for watch in self._recorder.after_backward:
            watch(taken)
        self._recorder.thread.recent.clear()
        self._recorder.thread.unseen_inputs = None
        self._recorder.history.spent_at = now()

    def grad(
        self, function: Callable[..., Any], here: Here, outputs: Any, inputs: Any, *args: Any, **kwargs: Any
    ) -> Any:
        quietly = self._recorder.quietly
        if not kwargs.get("create_graph"):  # else it is part of a forward pass
            self._dispatcher.before_step(here.stack)
        taken = quietly(self._begin, outputs, here)
        try:
            gradients = function(outputs, inputs, *args, **kwargs)
        except RuntimeError:
            if taken:
                quietly(self._asked, taken, inputs, None, kwargs, here)
            raise
        if taken:
            quietly(self._asked, taken, inputs, gradients, kwargs, here)
        return gradients

    def helper(
        self, original: Callable[..., Any], outputs: Any, inputs: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """`func.grad`, `jacobian` and their kin give zeros, and ask autograd nothing, if all was cut."""
        if not self._recorder.thread.muted:
            self._recorder.quietly(self._unasked, outputs, inputs)
        return original(outputs, inputs, *args, **kwargs)

    def _unasked(self, outputs: Any, inputs: Any) -> None:
        recorder, tensors = self._recorder, list(tensors_in([outputs]))
        if any(tensor.requires_grad for tensor in tensors):
            return
        here = recorder.here()
        if _is_the_programs([recorder.value_of(tensor, here) for tensor in tensors], here.stack):
            self._asked(self._begin(tensors, here), inputs, None, {"allow_unused": True}, here)

    def _asked(self, taken: Pass, inputs: Any, results: Any, options: dict[str, Any], here: Here) -> None:
        recorder, tensors = self._recorder, list(tensors_in([inputs]))
        sources = [self._steps.source(recorder.value_of(tensor, here), tensor) for tensor in tensors]
        if results is not None and len(results) != len(sources):  # it was given edges of the graph
            return
        gradients, is_in_graph = results or [None] * len(sources), bool(options.get("create_graph"))
        for source, gradient in zip(sources, gradients, strict=True):
            source.missing = source.node not in taken.reached if results is None else gradient is None
            if isinstance(gradient, torch.Tensor) and recorder.tags.get(gradient) is None:
                value = Gradient(GRADIENT, (taken.target,), here.stack, sources=(source.node,))
                recorder.add(value, here, gradient).tapes = (GRAD_MODE,) if is_in_graph else ()
        if not is_in_graph and not internals.is_in_transform():
            for source, norm in zip(sources, numbers.norms(list(gradients)), strict=True):
                source.norm = norm
        event = taken.event(recorder, sources)
        event.expects_none = bool(options.get("allow_unused"))
        judge(self._recorder, event, taken)


def _is_the_programs(outputs: list[Value], helper: Stack) -> bool:
    """Else they are derivatives that the helper has taken, and a constant one rightly has none itself."""
    pending, seen = list(outputs), set(outputs)
    for value in pending:
        if value.stack is not helper:
            return True
        if not isinstance(value, Gradient | Variable):
            pending += set(value.parents) - seen
            seen.update(value.parents)
    return False


def _drop_hidden_cuts(taken: Pass) -> None:
    """A compiled graph lists every weight that it reads, also one to which it passes no gradient."""
    for call in [value for value in taken.reached if type(value) is Call]:
        lost = {each for each in call.parents if isinstance(each, Leaf) and each.is_live and _has_none(each)}
        if lost:
            call.parents = tuple(each for each in call.parents if each not in lost)
            taken.leaves = [each for each in taken.leaves if each not in lost]
            taken.reached -= lost


def _has_none(leaf: Leaf) -> bool:
    tensor = leaf.tensor
    return tensor is not None and tensor.grad is None and not tensor._post_accumulate_grad_hooks
