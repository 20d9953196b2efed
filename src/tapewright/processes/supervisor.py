"""The first process's side: run the program, and conclude once, however it ends."""

from __future__ import annotations

import _thread
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from tapewright import runner
from tapewright.findings import Finding, NotChecked, Report
from tapewright.findings.report import worst_of_each
from tapewright.frameworks import FRAMEWORKS
from tapewright.processes.child import Child
from tapewright.processes.children import Children
from tapewright.processes.exits import Exits
from tapewright.processes.journal import VARIABLE, Journal, Plan
from tapewright.processes.launches import with_startup
from tapewright.processes.not_run import NotRun
from tapewright.processes.stopping import Stop
from tapewright.record import Session
from tapewright.report.text import count

_POLL_SECONDS = 0.1
_IS_POSIX = os.name == "posix"


class Supervisor:
    """It takes the process over for good, as the program does."""

    def __init__(
        self,
        program: runner.Program,
        name: str,
        *,
        silences: Callable[[Finding], bool],
        on_finding: Callable[[Finding], None],
        on_report: Callable[[Report, bool], int],
        draws: bool,
        max_steps: int | None,
    ) -> None:
        """`on_report` is told whether the recording failed, and returns the exit status."""
        self._program, self._name, self._on_report = program, name, on_report
        self._error: BaseException | None = None
        modules = [module for framework in FRAMEWORKS for module in framework.modules]
        # A framework's own module, started with `-m`, only launches the user's code.
        own_folders = [folder for folder in program.own_folders() if folder.name not in modules]
        self._session = Session(
            FRAMEWORKS,
            silences=silences,
            on_finding=on_finding,
            draws=draws,
            measures=draws,
            max_steps=max_steps,
            stop=(lambda: self._stop.at_limit()) if _IS_POSIX else None,
            own_folders=own_folders,
        )
        python, folders = [sys.prefix, sys.version], list(map(str, own_folders))
        plan = Plan(python, modules, str(Path.cwd()), folders, max_steps, draws)
        self._journal = Journal.create(Path(tempfile.mkdtemp(prefix="tapewright-run-")), plan)
        self._children = Children(self._journal, self._session, name)
        self._exits = Exits(self._conclude)
        self._stop: Stop = Stop(self._session, self._exits, self._children.terminate)

    def run(self) -> int:
        """Returns the exit status, unless the process ends in some other way."""
        with self._session as session:
            if _IS_POSIX:
                self._watch()
            self._program.attach(session.dispatcher.syntax.documents, self._was_stopped)
            status = 0
            with self._stop.running():
                status, self._error = runner.run_to_end(self._program, self._was_stopped)
            self._stop.run_exit_handlers()
            waited_for = [
                t for t in threading.enumerate() if not t.daemon and t is not threading.main_thread()
            ]
            if self._was_stopped() and waited_for:
                self._stop.leave()
            return self._exits.conclude(status)

    def _was_stopped(self) -> bool:
        return self._stop.is_requested or self._session.was_stopped

    def _watch(self) -> None:
        os.environ[VARIABLE] = str(self._journal.folder)
        os.environ["PYTHONPATH"] = with_startup(os.environ)["PYTHONPATH"]
        Child(self._journal, self._exits, self._session).watch()
        self._exits.watch_signals()
        if self._journal.plan.max_steps:
            self._stop.watch()
        _thread.start_new_thread(self._listen_to_children, ())

    def _listen_to_children(self) -> None:
        while not self._children.reached_limit:
            time.sleep(_POLL_SECONDS)
            self._children.catch_up()
        self._stop.request()

    def _conclude(self, status: int) -> int:
        session, report = self._session, self._session.report
        try:
            session.finish()
            if self._stop.is_requested:
                self._children.terminate()
            self._children.merge()
        finally:
            shutil.rmtree(self._journal.folder, ignore_errors=True)
        report.script_status = status
        for framework in FRAMEWORKS:
            if reason := self._error and framework.why_it_cannot_run(self._error):
                report.not_checked.append(NotChecked(self._name, reason))
        self._list_calls_not_run(status)
        return self._on_report(report, session.has_failed)

    def _list_calls_not_run(self, status: int) -> None:
        report, was_stopped = self._session.report, self._was_stopped()
        if was_stopped:
            steps = count(self._journal.plan.max_steps or 0, "step")
            reason = f"had not run when --max-steps stopped the program after {steps}"
        elif status:
            reason = "had not run when the program failed"
        else:
            reason = "never ran in a process that was followed" if report.not_checked else "never ran"
        cells = [document for document in list(self._program.documents.values()) if document.cell is not None]
        calls = self._session.calls_not_run(cells, in_all_modules=was_stopped or bool(status))
        not_run = self._children.not_run | {NotRun(call.location, call.quoted) for call in calls}
        ran = {site.location for site in report.sites}
        missed = [call.site(reason) for call in not_run if call.location not in ran]
        report.sites = worst_of_each([*report.sites, *missed])
