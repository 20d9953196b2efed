"""A witness whose suspicions only the rest of the program can clear."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from typing import Generic, TypeVar

from tapewright.frameworks.tensorflow.recording.recorder import Recorder
from tapewright.graph import GradientCall
from tapewright.record.positions import Stack
from tapewright.record.values import Value
from tapewright.record.witnesses import View, Witness

S = TypeVar("S")
_CALLS_KEPT = 32


class Patient(Witness, Generic[S]):
    """It notes its suspects while their models are alive, and has their calls judged again at the end."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.is_over = recorder, False
        self._open: dict[Stack, tuple[GradientCall, list[S]]] = {}

    def suspects(self, view: View) -> Iterable[S]:
        raise NotImplementedError

    def tell(self, view: View, suspect: S) -> object | None:
        raise NotImplementedError

    def facts(self, view: View) -> list[object]:
        call, suspects = self._open.pop(view.event.stack, (None, []))
        if call is not view.call:
            suspects = list(self.suspects(view))
        if suspects:
            self._open[view.event.stack] = view.call, suspects
        if len(self._open) > _CALLS_KEPT:
            del self._open[next(iter(self._open))]
        return [fact for suspect in suspects if (fact := self.tell(view, suspect))]

    def finish(self) -> None:
        self.is_over = True
        try:
            for stack in list(self._open):
                self.recorder.dispatcher.reconsider(stack)
        finally:
            self.is_over = False


def snapshot(weak: weakref.WeakKeyDictionary[Value, S]) -> dict[Value, S]:
    """Plain iteration would fail if another thread's pass added to it meanwhile."""
    return {key: weak[key] for reference in weak.keyrefs() if (key := reference()) is not None}
