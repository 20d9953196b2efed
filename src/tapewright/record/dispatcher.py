"""The one recording that a process can have, shared by every open session."""

from __future__ import annotations

import sys
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple, Protocol, TypeVar

from tapewright.findings import NotChecked, Report
from tapewright.graph import Unknown
from tapewright.record.events import GradientEvent, UpdateEvent
from tapewright.record.history import History
from tapewright.record.host_warnings import HostWarnings
from tapewright.record.imports import AfterImport
from tapewright.record.listener import Listener
from tapewright.record.patches import Patches
from tapewright.record.positions import Stack, Syntax
from tapewright.record.shares import Collector
from tapewright.record.stacks import Stacks
from tapewright.record.values import Body, Value
from tapewright.record.witnesses import Witness
from tapewright.rules.diagnosis import unknown_site
from tapewright.rules.dialect import Dialect

W = TypeVar("W", bound=Witness)
_PATIENCE_SECONDS = 2.0
"""How long a gradient's findings wait for its update, should the program go off to do something else."""
_FREEZES_KEPT = 64


class Hooks(Protocol):
    """One framework's hooks. They go in through `Dispatcher.patches`, and report to the dispatcher."""

    def imported(self, module: ModuleType) -> None:
        """One of the framework's modules has finished loading."""

    def listen_to_this_thread(self) -> None: ...


class Recordable(Dialect, Protocol):
    modules: tuple[str, ...]
    """Its top-level packages."""

    def hooks(self, dispatcher: Dispatcher) -> Hooks:
        """This must not import the framework, which the program may never use."""

    def runs_layer(self, code: CodeType) -> bool:
        """Whether this code of the framework's calls or builds the layer in its `self`."""


class Routine(NamedTuple):
    """A compiled step that has nothing more to show to these sessions. From here on it is only counted."""

    listeners: list[Listener]
    reports: list[Report]
    gradient_calls: int


class Dispatcher:
    """Owns the hooks, and passes what they report to the sessions that should hear it."""

    def __init__(self, frameworks: Sequence[Recordable], folder: Path | None = None) -> None:
        self.stacks = Stacks({module: each.runs_layer for each in frameworks for module in each.modules})
        self.history, self.syntax = History(), Syntax(folder)
        self.listeners: list[Listener] = []
        self.witnesses: list[Witness] = []
        self.has_failed = False
        self.blind_spots: list[NotChecked] = []
        self.lock = threading.RLock()
        self.patches = Patches()
        self._hooks = [(each.modules, each.hooks(self)) for each in frameworks]
        self._drivers: set[Stack] = set()
        self._timer: threading.Timer | None = None
        self._freezes: deque[tuple[weakref.ref[Any], Stack, set[Value]]] = deque(maxlen=_FREEZES_KEPT)

    def open(self) -> None:
        self.witnesses.append(HostWarnings(self.patches, self.stacks))
        waiting = {
            name: partial(self.guarded, hooks.imported) for names, hooks in self._hooks for name in names
        }
        self.patches.enter_context(AfterImport(waiting))

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.patches.close()

    def listen_to_this_thread(self) -> None:
        for _, hooks in self._hooks:
            self.guarded(hooks.listen_to_this_thread)

    def witness(self, kind: type[W]) -> W:
        return next(each for each in self.witnesses if isinstance(each, kind))

    def guarded(self, work: Callable[..., object], *args: Any) -> None:
        """A failure of ours ends the recording and never the program."""
        if not self.has_failed:
            try:
                work(*args)
            except Exception as error:
                self.fail(error)

    def fail(self, error: Exception) -> None:
        if not self.has_failed:
            self.has_failed = True
            details = "".join(traceback.format_exception(error))
            print(
                f"{details}tapewright failed, and has stopped recording. Your program goes on.",
                file=sys.stderr,
            )
            self.cannot_see_at_all(f"tapewright failed ({error!r}); nothing after that was checked")

    def cannot_see_at_all(self, reason: str) -> None:
        self.blind_spots.append(NotChecked("<tapewright>", reason))
        for listener in self.listeners:
            listener.note_unchecked(self.blind_spots[-1])

    def cannot_see(self, reason: str, stack: Stack) -> None:
        """A gradient is taken here that cannot be recorded."""
        place = self.syntax.place(stack)
        with self.lock:
            for listener in self._hearing():
                listener.note_unchecked(
                    NotChecked(place.document.path if stack.frames else "<tapewright>", reason)
                )
                listener.examiner.note_verdict(
                    stack, unknown_site(place, Unknown(place, f"was not recorded: {reason}"))
                )

    def note_driver(self, stack: Stack) -> None:
        """A call such as `fit` begins. If it is a new one, its step is no routine yet."""
        if stack not in self._drivers:
            self._drivers.add(stack)
            self.listeners = list(self.listeners)

    def before_step(self, stack: Stack | None) -> None:
        for listener in self._hearing():
            if listener.limit and stack:
                listener.limit.before_step(stack)

    def gradient(self, call: GradientEvent, measure: Callable[[], None]) -> None:
        with self.lock:
            for witness in self.witnesses:
                witness.gradient(call)
            if any([listener.gradient(call) for listener in self._hearing()]):  # noqa: C419
                measure()
                self._wait_for_update()

    def count_call(self) -> None:
        """For a call that learns its sources only later, and is then given to `judge`."""
        for listener in self._hearing():
            listener.count(1)

    def judge(self, call: GradientEvent, measure: Callable[[], None]) -> None:
        """A call that has been counted, and has no update to wait for."""
        with self.lock:
            for witness in self.witnesses:
                witness.gradient(call)
            if any([listener.examiner.gradient(call) for listener in self._hearing()]):  # noqa: C419
                measure()
                self.release()

    def update(self, update: UpdateEvent) -> None:
        with self.lock:
            for witness in self.witnesses:
                witness.update(update)
            for listener in self._hearing():
                listener.examiner.update(update)

    def before_run(self, body: Body) -> None:
        with self.lock:
            self.release()  # the events are about to get this run's numbers
            for witness in self.witnesses:
                witness.before_run(body)

    def reconsider(self, stack: Stack) -> None:
        """Judge the gradient call at this stack again, with what the witnesses now know."""
        with self.lock:
            for listener in self._hearing():
                listener.examiner.reconsider(stack)

    def finish(self, listener: Listener) -> None:
        listener.examiner.release()
        for witness in self.witnesses:
            witness.finish()
        listener.examiner.finish()

    def ran(self, body: Body, caller: Stack, *, is_look: bool = False) -> Routine | None:
        with self.lock:
            listeners = self._hearing()
            is_routine = all([listener.ran(body, caller, is_look=is_look) for listener in listeners])  # noqa: C419
            if any(listener.examiner.is_holding for listener in listeners):
                self._wait_for_update()
            calls = sum(isinstance(event, GradientEvent) for event in body.events)
            return Routine(self.listeners, [s.report for s in listeners], calls) if is_routine else None

    def examine(self, body: Body) -> None:
        """An earlier run of a compiled step has been replayed."""
        with self.lock:
            for listener in self._hearing():
                listener.examine(body)
            self.release()

    def release(self) -> None:
        with self.lock:
            for listener in self.listeners:
                listener.examiner.release()

    def show_gradient(self, target: Any, sources: list[Any], gradients: list[Any]) -> None:
        for listener in self._hearing():
            if listener.observer:
                listener.observer.gradient(target, sources, gradients)

    def show_update(self, variables: list[Any]) -> None:
        for listener in self._hearing():
            if listener.observer:
                listener.observer.update(variables)

    def note_frozen(self, layer: Any, stack: Stack, variables: set[Value]) -> None:
        self._freezes.appendleft((weakref.ref(layer), stack, variables))

    def frozen(self) -> list[tuple[Stack, set[Value]]]:
        layers = [(reference(), stack, variables) for reference, stack, variables in list(self._freezes)]
        return [(stack, variables) for layer, stack, variables in layers if layer and not layer.trainable]

    @property
    def is_observed(self) -> bool:
        return any(listener.observer for listener in self.listeners)

    @property
    def is_heard(self) -> bool:
        return bool(self._hearing())

    @property
    def collectors(self) -> list[Collector]:
        """Those of the sessions that want to know what trains what."""
        return [listener.collector for listener in self._hearing() if listener.collector]

    def _hearing(self) -> list[Listener]:
        """A probe asks on purpose for gradients that may be None, so nobody else hears its thread."""
        thread = threading.get_ident()
        probes = [listener for listener in self.listeners if listener.probes_thread == thread]
        return probes[-1:] or [s for s in self.listeners if s.diagnoses and s.probes_thread is None]

    def _wait_for_update(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(_PATIENCE_SECONDS, self.guarded, [self.release])
        self._timer.daemon = True
        with suppress(RuntimeError):  # Python is shutting down, and the session's end will search
            self._timer.start()
