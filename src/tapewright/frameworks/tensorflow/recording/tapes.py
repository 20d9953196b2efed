"""Record which tapes are open, and what they watch."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.readings import Kept
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.record.events import Recording
from tapewright.record.values import ScopeId, now

KEPT = "_tapewright_kept"


def install(recorder: Recorder) -> None:
    def opened(tape: Any, is_fresh: bool, is_measured: bool) -> None:
        if is_fresh or not hasattr(tape, TAG):
            spend(tape)
            token = ScopeId(recorder.here().stack, weakref.ref(tape))
            setattr(tape, TAG, Recording(token, *internals.tape_options(tape)))
            setattr(tape, KEPT, Kept(allows_many_passes=is_measured))
        recorder.thread.kept[getattr(tape, TAG)] = getattr(tape, KEPT)
        set_recordings(*recorder.thread.recordings, getattr(tape, TAG))

    def set_recordings(*recordings: Recording) -> None:
        recorder.thread.recordings = recordings
        recorder.thread.tapes = tuple(recording.tape for recording in recordings)

    def starts(original: Callable[..., None], tape: Any) -> None:
        is_fresh = internals.is_fresh(tape)
        is_measured = is_fresh and not recorder.thread.muted and bool(recorder.dispatcher.collectors)
        internals.start_for_many_passes(original, tape) if is_measured else original(tape)
        recorder.quietly(opened, tape, is_fresh, is_measured)

    def stops(original: Callable[..., None], tape: Any) -> None:
        original(tape)
        recorder.dispatcher.stacks.forget()
        closed = getattr(tape, TAG, None)
        recorder.thread.kept.pop(closed, None)  # type: ignore[arg-type]
        set_recordings(*(other for other in recorder.thread.recordings if other is not closed))

    def note_watched(tape: Any, values: Any) -> None:
        here = recorder.here()
        for value in tf.nest.flatten(values) if hasattr(tape, TAG) else ():
            getattr(tape, TAG).watched.setdefault(recorder.source(value, here).node, (now(), here.stack))

    def watch(original: Callable[..., None], tape: Any, tensor: Any) -> None:
        original(tape, tensor)
        recorder.quietly(note_watched, tape, tensor)

    recorder.patches.wrap(*internals.TAPE_STARTS, starts)
    recorder.patches.wrap(*internals.TAPE_STOPS, stops)
    recorder.patches.wrap(tf.GradientTape, "watch", watch)


def spend(tape: Any) -> None:
    """TensorFlow has dropped what the tape recorded, so we may too."""
    if recording := vars(tape).pop(TAG, None):
        recording.tape.owner = lambda: None
        delattr(tape, KEPT)
