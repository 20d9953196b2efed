"""Record where gradients are switched off, and the functions that bring their own backward pass."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from tapewright.frameworks.torch.recording.operations import tensors_in
from tapewright.frameworks.torch.recording.recorder import Pause, Recorder
from tapewright.record.patches import hooked
from tapewright.record.stacks import Here
from tapewright.record.values import Value

_DEEPEST_SWITCH = 8
"""Frames from our hook to the code that uses `no_grad`."""


def install(recorder: Recorder) -> None:
    def switch(function: Callable[..., None], here: Here, is_on: bool) -> None:
        if torch.is_grad_enabled() and not is_on:
            recorder.quietly(_note_pause, recorder, here, sys._getframe(1))
        function(is_on)

    def infer(original: Callable[..., None], context: Any) -> None:
        if torch.is_grad_enabled():
            recorder.quietly(_note_pause, recorder, recorder.here(), sys._getframe(1))
        original(context)

    recorder.runs["_set_grad_enabled"] = switch
    recorder.wrap(torch.inference_mode, "__enter__", infer)


def _note_pause(recorder: Recorder, here: Here, frame: FrameType | None) -> None:
    pause = Pause(here.stack)
    for _ in range(_DEEPEST_SWITCH if here.callee else 0):
        if frame is None:
            break
        name = frame.f_code.co_name
        if name == "sample" and frame.f_globals["__name__"].startswith("torch.distributions"):
            pause = Pause(here.stack, is_draw=True)
        elif name == "decorate_context" and (code := getattr(frame.f_locals["func"], "__code__", None)):
            pause = Pause(recorder.dispatcher.stacks.decorator_of(code) or here.stack)
        frame = None if frame is here.callee else frame.f_back
    recorder.thread.pause = pause


def install_functions(recorder: Recorder) -> None:
    def apply(original: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or recorder.thread.muted or not torch.is_grad_enabled():
            return original(function, *args, **kwargs)
        thread, here = recorder.thread, recorder.here()
        given = recorder.quietly(lambda: tuple(recorder.value_of(t, here) for t in tensors_in(args))) or ()
        is_checkpoint = function.__name__ == "CheckpointFunction"
        is_deferred = is_checkpoint and any(value.is_live for value in given)
        outer, thread.pause = thread.pause, Pause(here.stack, is_deferred=is_deferred)
        try:
            results = original(function, *args, **kwargs)
        finally:
            thread.pause = outer
        if not is_checkpoint:
            recorder.quietly(_record_custom, recorder, function, given, results, here)
        return results

    plain = vars(torch.autograd.Function)["apply"].__func__
    recorder.patches.replace(torch.autograd.Function, "apply", classmethod(hooked(plain, apply)))


def _record_custom(
    recorder: Recorder, function: Any, given: tuple[Value, ...], results: Any, here: Here
) -> None:
    """The results come straight from the inputs, whatever the forward function did."""
    for tensor in tensors_in([results]):
        value = recorder.add(Value(function.__name__, given, here.stack), here, tensor)
        value.cut = None if value.smooth else "no-gradient-op"
