"""A child's side: record once a framework is imported, and keep the journal up to date with the report."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from tapewright.processes.commands import invocation
from tapewright.processes.exits import Exits, flush
from tapewright.processes.journal import VARIABLE, Journal
from tapewright.processes.launches import watch_launches

if TYPE_CHECKING:
    from tapewright.record import Session

_STOPPED_SECONDS = 10.0


def begin(folder: str) -> Callable[[], None] | None:
    """As a new interpreter starts. Returns what to call when it imports a framework."""
    journal = Journal(Path(folder))
    journal.write("started", command=sys.orig_argv, folder=str(Path.cwd()))
    if _diagnoses_itself(sys.orig_argv):
        del os.environ[VARIABLE]
        return None
    journal.show_alive()
    child = Child(journal)
    child.watch()
    atexit.register(child.at_exit)  # the first to be registered is the last to run
    return child.record


def _diagnoses_itself(command: list[str]) -> bool:
    found = invocation(command[1:])
    if found is None or Path(found.program).name != "tapewright" or found.program not in command:
        return False
    return command[command.index(found.program) + 1 :][:1] in (["run"], ["fix"])


class Child:
    """The first process has one too, with its own `exits` and `session`. It comes to life in each fork."""

    def __init__(self, journal: Journal, exits: Exits | None = None, session: Session | None = None) -> None:
        self._journal, self._exits, self._session = journal, exits or Exits(self._conclude), session
        self._sessions = ExitStack()
        self._main_file: str | None = None
        self._told: object = None
        self._fork = threading.local()

    def watch(self) -> None:
        self._exits.watch_calls()
        watch_launches(self._journal)
        os.register_at_fork(
            before=self._before_fork, after_in_parent=self._after_fork, after_in_child=self._in_fork
        )

    def record(self) -> None:
        from tapewright.frameworks import FRAMEWORKS
        from tapewright.record import Session

        plan = self._journal.plan
        self._session = Session(
            FRAMEWORKS,
            draws=plan.draws,
            measures=plan.draws,
            max_steps=plan.max_steps,
            stop=self._stop,
            own_folders=map(Path, plan.own_folders),
            folder=Path(plan.folder),
        )
        self._sessions.enter_context(self._session).examiner.on_news = self._tell_news
        self._main_file = getattr(sys.modules["__main__"], "__file__", None)  # Python deletes it at the end
        self._exits.watch_signals()

    def at_exit(self) -> None:
        self._exits.conclude(0)
        self._sessions.close()

    def _before_fork(self) -> None:
        """No other thread may be in the middle of a search."""
        self._exits.before_fork()
        self._fork.held = ExitStack()
        if self._session:
            self._fork.held.enter_context(self._session.dispatcher.lock)

    def _after_fork(self) -> None:
        self._fork.held.close()
        self._exits.after_fork()

    def _in_fork(self) -> None:
        self._journal.show_alive()
        self._journal.write("started", command=None)
        self._exits.begin_in_fork(self._conclude)
        if inherited := self._session:
            self._told = None
            self.record()
            inherited.abandon()
        self._after_fork()

    def _tell_news(self) -> None:
        """At once, since the process may be killed."""
        assert self._session
        report = replace(self._session.report, sites=self._session.examiner.sites())
        news = report.sites, len(report.findings), len(report.warnings), len(report.not_checked)
        if news != self._told:
            self._told = news
            self._journal.write("report", report=asdict(report))

    def _conclude(self, status: int) -> int:
        if session := self._session:
            from tapewright.processes.not_run import NotRun

            session.finish()
            files = [self._main_file] if self._main_file else []
            calls = session.calls_not_run(session.users_documents(files), in_all_modules=session.was_stopped)
            not_run = [asdict(NotRun(call.location, call.quoted)) for call in calls]
            self._journal.write("ended", report=asdict(session.report), not_run=not_run)
        return status

    def _stop(self) -> NoReturn:
        """The first process ends this one. If it just left, its parent would take the work for done."""
        self._exits.conclude(0)
        flush([sys.stdout, sys.stderr])
        self._journal.write("stopped")
        time.sleep(_STOPPED_SECONDS)
        self._exits.leave(0)
