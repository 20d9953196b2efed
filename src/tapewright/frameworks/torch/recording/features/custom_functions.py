"""Record the functions that bring their own backward pass. A reentrant checkpoint is one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import _SingleLevelFunction

from tapewright.frameworks.torch.recording import internals
from tapewright.frameworks.torch.recording.operations import tensors_in
from tapewright.frameworks.torch.recording.recorder import Pause, Recorder
from tapewright.record.patches import hooked
from tapewright.record.positions import Stack
from tapewright.record.stacks import Here
from tapewright.record.values import Value


def install(recorder: Recorder) -> None:
    hooks = _Hooks(recorder)
    # Beneath `Function.apply`, which a program may have bound to a name before the recording began.
    wrapper = hooked(_apply, hooks.apply)
    recorder.patches.replace(_SingleLevelFunction, "apply", classmethod(wrapper))


def _apply(function: Any, *args: Any, **kwargs: Any) -> Any:
    return super(_SingleLevelFunction, function).apply(*args, **kwargs)


class _Hooks:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._returns: dict[Any, Stack | None] = {}

    def apply(self, original: Callable[..., Any], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        recorder = self._recorder
        if torch.compiler.is_compiling() or recorder.thread.muted or not internals.mode_count():
            return original(function, *args, **kwargs)
        if not torch.is_grad_enabled() or internals.is_tracing():
            return original(function, *args, **kwargs)
        thread, here = recorder.thread, recorder.here()
        given = recorder.quietly(self._given, args, here) or ()
        is_checkpoint = function.__module__ == "torch.utils.checkpoint"
        is_deferred = is_checkpoint and any(value.is_live for value in given)
        outer, thread.pause = thread.pause, Pause(here.stack, is_deferred=is_deferred)
        try:
            results = original(function, *args, **kwargs)
        finally:
            thread.pause = outer
        if not is_checkpoint:
            recorder.quietly(self._record, function, given, results, here)
        return results

    def _given(self, args: Any, here: Here) -> tuple[Value, ...]:
        """Autograd does not look into lists."""
        return tuple(self._recorder.value_of(each, here) for each in args if isinstance(each, Tensor))

    def _record(self, function: Any, given: tuple[Value, ...], results: Any, here: Here) -> None:
        """The results come straight from the inputs, whatever the forward function did."""
        live, node = [], None
        for tensor in tensors_in([results]):
            value = self._recorder.add(Value(function.__name__, given, here.stack), here, tensor)
            if value.is_live:
                live.append(value)
                node = tensor.grad_fn
            elif not value.smooth or any(each.is_live for each in given):
                value.cut = "no-gradient-op"
        if node is not None and (written := self._return_of(function)):
            node.register_hook(partial(_note_nones, live, written))

    def _return_of(self, function: Any) -> Stack | None:
        """In its backward function, if that is the user's."""
        code = getattr(inspect.unwrap(function.backward), "__code__", None)
        if code is not None and code not in self._returns:
            self._returns[code] = self._recorder.dispatcher.stacks.end_of(code)
        return self._returns.get(code)


def _note_nones(results: list[Value], written: Stack, passed: Any, arrived: Any) -> None:
    if any(gradient is not None for gradient in arrived):
        given = zip(results[0].parents, passed, strict=False)
        refused = frozenset(
            i for i, (value, gradient) in enumerate(given) if gradient is None and value.is_live
        )
        for value in results:
            cut = ("custom-gradient", refused, written) if refused else (None, None, None)
            value.cut, value.cut_inputs, value.cut_stack = cut
