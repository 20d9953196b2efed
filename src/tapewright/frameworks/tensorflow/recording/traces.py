"""Note what each traced function takes from Python, and look at that again as the function is run."""

from __future__ import annotations

import ast
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import tensorflow as tf

from tapewright.frameworks.tensorflow.recording import internals
from tapewright.frameworks.tensorflow.recording.prints import Prints
from tapewright.frameworks.tensorflow.recording.recorder import TAG, Recorder
from tapewright.frameworks.tensorflow.recording.routines import WAIT
from tapewright.record.events import GradientEvent
from tapewright.record.frozen import Frozen, Print, Reading, Survey
from tapewright.record.ledger import Ledger
from tapewright.record.lives import next_look
from tapewright.record.namespaces import Namespace, follow, weakly
from tapewright.record.noticeboard import Noticeboard
from tapewright.record.positions import Position, Stack
from tapewright.record.values import Body
from tapewright.record.witnesses import Witness
from tapewright.source.document import Document
from tapewright.source.places import Place
from tapewright.source.traced import TracedCall

_OP_MADE = tf.Graph, "_create_op_helper"
_PIPELINE_MODULE = "tensorflow.python.data.ops.structured_function"

_TRACE = "_tapewright_trace"
_RUNS_SETTINGS = ("call", "__call__", "update_step")
_RUNS_OF_A_HABIT = 3


@dataclass(eq=False)
class _Tracing:
    graph: Any
    base: FrameType
    inner: Frozen = field(default_factory=Frozen)
    """Of the traced functions that it calls."""
    own: dict[FrameType, dict[int, Position]] = field(default_factory=dict)
    """The user's frames, and where each made operations."""
    stock: dict[FrameType, None] = field(default_factory=dict)
    """Those in which a library's layer, regularizer or optimizer did."""


@dataclass(eq=False, slots=True)
class _Trace:
    frozen: Frozen
    seen_runs: int = 0
    runs: int = 0
    due: int = 1


class _Open(threading.local):
    def __init__(self) -> None:
        self.tracings: list[_Tracing] = []


class Traces(Witness):
    def __init__(self, recorder: Recorder, board: Noticeboard, ledger: Ledger) -> None:
        self._recorder, self._board, self._ledger = recorder, board, ledger
        self._dispatcher, self._open = recorder.dispatcher, _Open()
        self.prints = Prints(recorder.dispatcher)
        recorder.patches.wrap(*_OP_MADE, self._op_made)
        recorder.patches.wrap(*internals.FUNCTION_TRACED, self._traced)
        recorder.patches.wrap(*internals.FUNCTION_CALLED, self._called)

    def _traced(self, original: Callable[..., Any], kind: Any, context: Any, graph: Any, *args: Any) -> Any:
        tracings = self._open.tracings
        tracings.append(_Tracing(graph, sys._getframe()))
        try:
            function = original(kind, context, graph, *args)
            self._recorder.quietly(self._survey, tracings[-1], function)
        finally:
            tracings.pop()
        return function

    def _op_made(self, original: Callable[..., Any], graph: Any, op: Any, *args: Any, **kwargs: Any) -> Any:
        if self._open.tracings and op.type != "Const":
            self._dispatcher.guarded(self._note_frames, self._open.tracings[-1], graph)
        return original(graph, op, *args, **kwargs)

    def _called(self, original: Callable[..., Any], function: Any, inputs: Any, captured_inputs: Any) -> Any:
        trace: _Trace | None = getattr(function, _TRACE, None)
        if trace and (tracings := self._open.tracings):
            tracings[-1].inner.include(trace.frozen)
        elif trace:
            trace.seen_runs += 1
            trace.runs = trace.seen_runs + (
                wait.unseen_runs if (wait := getattr(function, WAIT, None)) else 0
            )
            if trace.runs >= trace.due:
                self._recorder.quietly(self._look, trace, getattr(function.graph, TAG, None))
        return original(function, inputs, captured_inputs)

    def _note_frames(self, tracing: _Tracing, graph: Any) -> None:
        while getattr(graph, "is_control_flow_graph", False):
            graph = graph.outer_graph
        if graph is not tracing.graph:
            return
        positions = list(self._recorder.here().stack.frames)
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not tracing.base:
            if positions and frame.f_code is positions[-1].code:
                tracing.own.setdefault(frame, {})[frame.f_lasti] = positions.pop()
            elif frame.f_code.co_name in _RUNS_SETTINGS:
                tracing.stock[frame] = None
            frame = frame.f_back

    def _survey(self, tracing: _Tracing, function: Any) -> None:
        calls = list(self._calls(tracing))
        survey = Survey(self.prints, {call.function for _, call, _ in calls})
        for each in calls:
            survey.visit(*each)
        frozen = survey.result()
        frozen.readings += {
            (id(owner), name): self._setting(owner, name) for owner, name in _settings(tracing)
        }.values()
        frozen.include(tracing.inner)
        setattr(function, _TRACE, _Trace(frozen))
        if frozen.draws and _is_for_a_pipeline(tracing.base):  # which runs it for every element, unseen
            for draw in frozen.draws:
                self._board.post(draw.place.node, draw)

    def _calls(self, tracing: _Tracing) -> Iterator[tuple[Place, TracedCall, Namespace]]:
        """A comprehension, or a branch that AutoGraph made a function of, counts as a part of its owner."""
        places: dict[FrameType, list[Place]] = {
            frame: [self._dispatcher.syntax.frames(Stack((each,)))[0] for each in positions.values()]
            for frame, positions in tracing.own.items()
        }
        for frame in list(places):
            owner, outer = frame, frame.f_back
            while outer and outer is not tracing.base and outer.f_code is not frame.f_code:
                if outer in places and places[outer][0].scope is not places[frame][0].scope:
                    break
                owner, outer = outer if outer in places else owner, outer.f_back
            if owner is not frame:
                places[owner] += places.pop(frame)
        for frame, (place, *others) in places.items():
            if place.node in place.document.parents and not isinstance(function := place.scope, ast.Module):
                lines = {each.node.lineno for each in (place, *others)}
                yield place, TracedCall(function, lines), Namespace.of_frame(frame)

    def _setting(self, owner: object, name: str) -> Reading:
        root = weakly(owner)

        def look() -> Print | None:
            value, taken = follow(root(), (name,))
            return self.prints.print_of(value, None) if taken else None

        return Reading(name, name, None, look, traced=look())

    def _look(self, trace: _Trace, body: Body | None) -> None:
        trace.due, frozen = next_look(trace.runs), trace.frozen
        events = body.events if body else []
        stack = next((event.stack for event in events if isinstance(event, GradientEvent)), None)
        with self._dispatcher.lock:
            self._ledger.ran(events, trace.runs)
            if trace.runs >= _RUNS_OF_A_HABIT:
                for draw in frozen.draws:
                    self._board.post(draw.place.node, draw, stack)
                for counter in frozen.counters:
                    self._board.post(counter.advanced_at.node, counter, stack)
            for reading in [each for each in frozen.readings if each.look() != each.traced]:
                frozen.readings.remove(reading)
                if fact := reading.staleness(self._documents()):
                    self._board.post(reading.key, fact, stack)

    def _documents(self) -> list[Document]:
        """Those of the code that is running the function."""
        return [place.document for place in self._dispatcher.syntax.frames(self._recorder.here().stack)]


def _settings(tracing: _Tracing) -> Iterator[tuple[object, str]]:
    """The numbers that a library's objects read from their own attributes, such as a dropout's rate."""
    for frame in tracing.stock:
        owner = frame.f_locals.get("self")
        for name in frame.f_code.co_names if owner is not None else ():
            if not name.startswith("_") and isinstance(getattr(owner, "__dict__", {}).get(name), float):
                yield owner, name


def _is_for_a_pipeline(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") != _PIPELINE_MODULE:
        frame = frame.f_back
    return frame is not None
