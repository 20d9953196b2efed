"""The way round every other hook, for a compiled step between two checkpoints. Microseconds count here."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tapewright.frameworks.tensorflow.recording import batches, internals
from tapewright.frameworks.tensorflow.recording.journal import Journal
from tapewright.frameworks.tensorflow.recording.recorder import Recorder, ThreadState
from tapewright.record.dispatcher import Routine

WAIT = "_tapewright_wait"


@dataclass(eq=False, slots=True)
class Wait:
    """Of one function, until its next checkpoint."""

    thread: ThreadState
    context: Any
    """Both are the same objects in every thread, with that thread's contents."""
    call: Callable[[list[Any]], Any]
    captures: Sequence[Any] = ()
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
    dispatcher, on_op, is_untaped = recorder.dispatcher, recorder.on_op, internals.is_untaped
    note_run = dispatcher.witness(Journal).runs.append

    @functools.wraps(hooked)
    def call(function: Any, tensor_inputs: Any, captured_inputs: Any) -> Any:
        wait: Wait | None = getattr(function, WAIT, None)
        if (
            wait
            and wait.runs_left > 0
            and (routine := wait.routine)
            and routine.listeners is dispatcher.listeners
        ):
            thread = wait.thread
            callbacks = thread.callbacks
            if on_op in callbacks and not thread.muted and is_untaped() and wait.context.is_eager:
                wait.runs_left -= 1
                thread.muted = True
                callbacks.remove(on_op)
                try:
                    results = wait.call(tensor_inputs + captured_inputs)
                finally:
                    thread.muted = False
                    if dispatcher.listeners:  # another thread may have ended the recording
                        callbacks.append(on_op)
                wait.unseen_runs += 1
                for report in routine.reports:
                    report.gradient_calls += routine.gradient_calls  # type: ignore[operator]
                batch = batches.last_batch(function.graph) if wait.reads_its_batch else None
                note_run((function, tensor_inputs, [*captured_inputs, *batch] if batch else wait.captures))
                return results
        return hooked(function, tensor_inputs, captured_inputs)

    recorder.patches.replace(owner, name, call)
