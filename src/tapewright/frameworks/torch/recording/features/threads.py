"""A mode holds for one thread, so each new thread is given it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from tapewright.frameworks.torch.recording.recorder import Recorder

_ONLY_CARRY_DATA = ("torch.utils.data", "multiprocessing.queues")


def install(recorder: Recorder) -> None:
    def run(original: Callable[..., None], thread: Any) -> None:
        module = getattr(getattr(thread, "_target", None), "__module__", None)
        if str(module).startswith(_ONLY_CARRY_DATA):
            return original(thread)
        recorder.listen()
        try:
            return original(thread)
        finally:
            recorder.mute()  # or PyTorch lets go of the mode when the thread is no longer Python's

    recorder.patches.wrap(threading.Thread, "_bootstrap_inner", run)
