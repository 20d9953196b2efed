"""Record where gradients are switched off."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from itertools import islice
from types import FrameType
from typing import Any

import torch

from tapewright.frameworks.torch.recording.recorder import Pause, Recorder
from tapewright.record.stacks import Here
from tapewright.source.hook_frames import outwards

_DEEPEST_SWITCH = 8
"""Frames from our hook to the code that uses `no_grad`."""
_ENTERS, _LEAVES = torch.no_grad.__enter__.__code__, torch.no_grad.__exit__.__code__


class _Nested(threading.local):
    def __init__(self) -> None:
        self.pauses: list[Pause | None] = []
        """Inside a checkpoint: what holds again as each `no_grad` ends."""


def install(recorder: Recorder) -> None:
    nested = _Nested()

    def switch(function: Callable[..., None], here: Here, is_on: bool) -> None:
        if torch.is_grad_enabled() and not is_on:
            recorder.quietly(_note_pause, recorder, here, sys._getframe(1))
        elif not is_on and (pause := recorder.thread.pause) and (pause.is_deferred or nested.pauses):
            recorder.quietly(_switch_in_checkpoint, recorder, nested.pauses, here, sys._getframe(1))
        function(is_on)

    def infer(original: Callable[..., None], context: Any) -> None:
        if torch.is_grad_enabled():
            recorder.quietly(_note_pause, recorder, recorder.here(), sys._getframe(1))
        original(context)

    recorder.runs["_set_grad_enabled"] = switch
    recorder.wrap(torch.inference_mode, "__enter__", infer)


def _switch_in_checkpoint(
    recorder: Recorder, outer: list[Pause | None], here: Here, frame: FrameType
) -> None:
    """Gradients are off there already, but a `no_grad` will count when the work is done again."""
    thread = recorder.thread
    callers = [each.f_code for each in islice(outwards(frame), _DEEPEST_SWITCH)]
    switch = next((code for code in callers if code in (_ENTERS, _LEAVES)), None)
    if switch is _LEAVES and outer:
        thread.pause = outer.pop()
    elif switch is _ENTERS and thread.pause and (outer or here.stack is not thread.pause.stack):
        outer.append(thread.pause)
        _note_pause(recorder, here, frame)


def _note_pause(recorder: Recorder, here: Here, frame: FrameType | None) -> None:
    pause = Pause(here.stack)
    for _ in range(_DEEPEST_SWITCH if here.callee else 0):
        if frame is None:
            break
        name = frame.f_code.co_name
        if name == "__exit__" and recorder.thread.pause:
            return  # an `enable_grad` ends, and the pause around it goes on
        if name == "sample" and frame.f_globals["__name__"].startswith("torch.distributions"):
            pause = Pause(here.stack, is_draw=True)
        elif name == "decorate_context" and (code := getattr(frame.f_locals["func"], "__code__", None)):
            pause = Pause(recorder.dispatcher.stacks.decorator_of(code) or here.stack)
        frame = None if frame is here.callee else frame.f_back
    recorder.thread.pause = pause
