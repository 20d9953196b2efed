"""Hand a gradient call to the diagnosis, with what its numbers show."""

from __future__ import annotations

from tapewright.frameworks.torch.recording import numbers
from tapewright.frameworks.torch.recording.passes import Pass
from tapewright.frameworks.torch.recording.recorder import Recorder
from tapewright.record.events import GradientEvent


def install(recorder: Recorder) -> None:
    pass


def judge(recorder: Recorder, event: GradientEvent, taken: Pass) -> None:
    numbers.watch(event, taken.losses)
    recorder.dispatcher.judge(event, lambda: None)
