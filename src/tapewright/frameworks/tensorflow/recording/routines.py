"""The way round every other hook, for a compiled step between two checkpoints. Microseconds count here."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tapewright.frameworks.tensorflow.recording import batches, internals
from tapewright.frameworks.tensorflow.recording.journal import Journal
from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.record.dispatcher import Routine

WAIT = "_tapewright_wait"


@dataclass(eq=False, slots=True)
class Wait:
    """Of one function, until its next checkpoint."""

    runs_left: int = 0
    routine: Routine | None = None
    """None while its runs still have to go through the hooks."""
    reads_its_batch: bool = False
    unseen_runs: int = 0
    """Those that went round the hooks, in all."""


def install(recorder: Recorder) -> None:
    """After all other hooks on calls."""
    owner, name = internals.FUNCTION_CALLED
    hooked: Callable[..., Any] = getattr(owner, name)
    dispatcher, on_op, is_eager = recorder.dispatcher, recorder.on_op, internals.is_eager
    note_run, plain = dispatcher.witness(Journal).runs.append, internals.call_unhooked

    @functools.wraps(hooked)
    def call(function: Any, tensor_inputs: Any, captured_inputs: Any) -> Any:
        wait: Wait | None = getattr(function, WAIT, None)
        if (
            wait
            and wait.runs_left
            and (routine := wait.routine)
            and routine.listeners is dispatcher.listeners
        ):
            thread = recorder.thread
            callbacks = thread.callbacks
            if on_op in callbacks and not (thread.tapes or thread.muted) and is_eager():
                wait.runs_left = max(wait.runs_left - 1, 0)
                thread.muted = True
                callbacks.remove(on_op)
                try:
                    results = plain(function, tensor_inputs, captured_inputs)
                finally:
                    recorder.set_muted(False)
                wait.unseen_runs += 1
                for report in routine.reports:
                    report.gradient_calls += routine.gradient_calls  # type: ignore[operator]
                if wait.reads_its_batch:
                    captured_inputs = [*captured_inputs, *batches.last_batch(function.graph)]
                note_run((function, tensor_inputs, captured_inputs))
                return results
        return hooked(function, tensor_inputs, captured_inputs)

    recorder.patches.replace(owner, name, call)
