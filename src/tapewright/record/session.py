"""One use of the recording, with a report of its own. Sessions may nest."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import ClassVar

from tapewright.findings import Finding, Report
from tapewright.record.dispatcher import Dispatcher, Recordable
from tapewright.record.examiner import Examiner
from tapewright.record.joining import Trips
from tapewright.record.listener import Listener
from tapewright.record.shares import Collector
from tapewright.record.steps import Observer, StepLimit
from tapewright.source.document import Document
from tapewright.source.places import Place


class Session:
    """The first to open hooks each framework, now or when it is imported, and the last to close unhooks."""

    _shared: ClassVar[Dispatcher | None] = None
    _opening: ClassVar[threading.RLock] = threading.RLock()

    def __init__(
        self,
        frameworks: Sequence[Recordable],
        *,
        silences: Callable[[Finding], bool] = lambda _: False,
        on_finding: Callable[[Finding], None] = lambda _: None,
        draws: bool = False,
        measures: bool = False,
        max_steps: int | None = None,
        observer: Observer | None = None,
        is_probe: bool = False,
        diagnoses: bool = True,
        own_folders: Iterable[Path] = (),
        documents: Mapping[str, Document] | None = None,
        stop: Callable[[], None] | None = None,
        folder: Path | None = None,
    ) -> None:
        """A session that does not diagnose only keeps the record going, for the sake of later ones.

        One that `draws` makes flowcharts, and one that `measures` finds out what trains what.
        `documents` names the source of code that is not simply a file, as a notebook's cell is not.
        `stop` ends the program after `max_steps`. Paths are given from `folder`, or from the working one.
        """
        self.report = Report(gradient_calls=0)
        self._frameworks, self._own_folders, self._documents = frameworks, own_folders, documents or {}
        self._folder, self._measures = folder, measures
        self._examining = silences, on_finding, draws
        limit = None if max_steps is None else StepLimit(max_steps, stop)
        self._listening = limit, observer, diagnoses, threading.get_ident() if is_probe else None

    def __enter__(self) -> Session:
        with self._opening:
            is_first = Session._shared is None
            dispatcher = Session._shared or Dispatcher(self._frameworks, self._folder)
            self.dispatcher = Session._shared = dispatcher
            dispatcher.stacks.own_folders += self._own_folders
            dispatcher.syntax.forget_edited()
            dispatcher.syntax.documents.update(self._documents)
            trips = Trips(dispatcher.history, dispatcher.syntax)
            self.examiner = Examiner(self.report, trips, dispatcher.witnesses, *self._examining)
            collector = Collector(self.report, trips) if self._measures else None
            self.listener = Listener(self.report, self.examiner, *self._listening, collector)
            self.report.not_checked += dispatcher.blind_spots
            dispatcher.listeners = [*dispatcher.listeners, self.listener]
            if is_first:
                dispatcher.open()
            dispatcher.listen_to_this_thread()
        return self

    def __exit__(self, *_: object) -> None:
        dispatcher = self.dispatcher
        with self._opening, dispatcher.lock:
            self.finish()
            if not dispatcher.listeners:
                dispatcher.close()
                Session._shared = None

    def finish(self) -> None:
        """Complete the report and hear no more. The hooks stay in, since other threads may be inside them."""
        with self.dispatcher.lock:
            if self.listener in self.dispatcher.listeners:
                self.dispatcher.guarded(self.dispatcher.finish, self.listener)
                self.abandon()

    def abandon(self) -> None:
        """Hear no more, as the copy that a forked process inherits must not."""
        self.dispatcher.listeners = [each for each in self.dispatcher.listeners if each is not self.listener]

    @property
    def has_failed(self) -> bool:
        return self.dispatcher.has_failed

    @property
    def was_stopped(self) -> bool:
        return self.listener.limit is not None and self.listener.limit.is_reached

    def calls_not_run(self, documents: Iterable[Document], *, in_all_modules: bool) -> list[Place]:
        """In these documents, in the main module, and in the files that ran any."""
        syntax, seen = self.dispatcher.syntax, {site.location for site in self.report.sites}
        paths = {location.path for location in seen}
        found = [
            *documents,
            *self.users_documents(_source_files(in_all_modules)),
            *(d for d in list(syntax.documents.values()) if d.path in paths),
        ]
        calls = (
            call for each in dict.fromkeys(found) for f in self._frameworks for call in f.gradient_calls(each)
        )
        return [call for call in calls if call.location not in seen]

    def users_documents(self, filenames: Iterable[str]) -> list[Document]:
        """The parsed source of those files that are the user's."""
        return list(map(self.dispatcher.syntax.document, filter(self.dispatcher.stacks.is_users, filenames)))


def _source_files(in_all_modules: bool) -> list[str]:
    modules = list(sys.modules.values()) if in_all_modules else [sys.modules["__main__"]]
    files = (vars(module).get("__file__") for module in modules if type(module) is ModuleType)
    return [file for file in files if isinstance(file, str) and file.endswith((".py", ".pyw"))]
