"""What the journal says of the child processes, merged into the one report."""

from __future__ import annotations

import os
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tapewright.findings import NotChecked, Report
from tapewright.findings.report import worst_of_each
from tapewright.processes.commands import Invocation, invocation
from tapewright.processes.journal import Journal
from tapewright.processes.not_run import NotRun
from tapewright.processes.plain_data import revived
from tapewright.record import Session
from tapewright.source.document import display_path

_LAST_WORDS_SECONDS = 3.0
"""A signal to the whole group ends the children too, and they need a moment to conclude."""
_NOT_ARRIVED = "it ran with a PYTHONPATH of its own, on another machine, or only after the program had ended"


@dataclass
class _Process:
    pid: int
    invocation: Invocation | None
    """None for a fork."""
    folder: Path
    report: Report = field(default_factory=Report)
    has_ended: bool = False
    is_unseen: bool = False
    """It imported a framework in another installation of Python."""

    @property
    def may_train(self) -> bool:
        if self.invocation is None or self.report.gradient_calls:
            return True
        is_server = "multiprocessing.forkserver import" in self.invocation.program
        return not is_server and self.invocation.may_train(self.folder)


class Children:
    def __init__(self, journal: Journal, session: Session, program: str) -> None:
        """`program` names the children that have no script of their own."""
        self._journal, self._session, self._program = journal, session, program
        self._all: list[_Process] = []
        self._by_pid: dict[int, _Process] = {}
        self._launches: list[dict[str, Any]] = []
        self._is_merged = False
        self.not_run: set[NotRun] = set()
        self.reached_limit = False

    def catch_up(self) -> None:
        """Findings are told as they arrive."""
        with self._session.dispatcher.lock:
            for entry in () if self._is_merged else self._journal.read():
                self._take(entry)

    def terminate(self) -> None:
        self.catch_up()
        for process in list(self._by_pid.values()):
            with suppress(OSError):
                # The session shows that the id is not from another namespace.
                if self._is_running(process) and os.getsid(process.pid) == os.getsid(0) and process.may_train:
                    os.kill(process.pid, signal.SIGTERM)

    def merge(self) -> None:
        """Into the session's report, once that is finished."""
        deadline = time.monotonic() + _LAST_WORDS_SECONDS
        self.catch_up()
        while time.monotonic() < deadline and any(map(self._is_training, list(self._all))):
            time.sleep(0.05)
            self.catch_up()
        self.catch_up()  # what one wrote just before it died
        with self._session.dispatcher.lock:
            self._is_merged = True
        report = self._session.report
        report.sites = worst_of_each([*report.sites, *(s for each in self._all for s in each.report.sites)])
        for process in self._all:
            report.gradient_calls = (report.gradient_calls or 0) + (process.report.gradient_calls or 0)
            drawn = {chart.call for chart in report.flowcharts}
            report.flowcharts += [chart for chart in process.report.flowcharts if chart.call not in drawn]
            measured = {shares.call for shares in report.shares}
            report.shares += [shares for shares in process.report.shares if shares.call not in measured]
            report.not_checked += [i for i in process.report.not_checked if i not in report.not_checked]
        for (path, reason), times in Counter(self._not_followed()).items():
            subject = "a child process" if times == 1 else f"each of {times} child processes"
            report.not_checked.append(NotChecked(path, f"{subject} {reason}"))

    def _take(self, entry: dict[str, Any]) -> None:
        event, pid = entry["event"], entry["pid"]
        if event == "launched":
            self._launches.append(entry)
        elif event == "stopped":
            self.reached_limit = True
        elif event == "started" or pid not in self._by_pid:
            started = invocation((entry.get("command") or [])[1:])
            self._by_pid[pid] = _Process(pid, started, Path(entry.get("folder", self._journal.plan.folder)))
            self._all.append(self._by_pid[pid])
        if event == "unseen":
            self._by_pid[pid].is_unseen = True
        elif event in ("report", "ended"):
            process = self._by_pid[pid]
            process.report, process.has_ended = revived(Report, entry["report"]), event == "ended"
            self.not_run.update(revived(list[NotRun], entry.get("not_run", [])))
            self._session.examiner.tell([*process.report.findings, *process.report.warnings])

    def _is_running(self, process: _Process) -> bool:
        return self._by_pid[process.pid] is process and self._journal.is_alive(process.pid)

    def _is_training(self, process: _Process) -> bool:
        return not process.has_ended and bool(process.report.gradient_calls) and self._is_running(process)

    def _not_followed(self) -> Iterator[tuple[str, str]]:
        for process in (each for each in self._all if not each.has_ended):
            name = self._name(process.invocation, process.folder)
            if process.is_unseen:
                yield name, "was not followed: it ran in another installation of Python"
            elif self._is_running(process):
                if process.may_train:
                    yield name, "was still running when the program ended"
            elif process.report.gradient_calls:
                yield name, "was killed, so its last gradients were not examined"
        arrivals = Counter(process.invocation for process in self._all)
        for launch in self._launches:
            started = Invocation(*launch["invocation"])
            if started.hidden_by:
                reason = f"Python was started with {started.hidden_by}"
            elif launch["is_cleared"]:
                reason = "its environment was cleared"
            elif arrivals[started] > 0:
                arrivals[started] -= 1
                continue
            elif launch["python_pid"] and not _exists(launch["python_pid"]):
                continue  # nothing hid it, so it was ended before it had begun, as a pool's workers may be
            else:
                reason = _NOT_ARRIVED
            yield self._name(started, Path(launch["folder"])), f"was not followed: {reason}"

    def _name(self, started: Invocation | None, folder: Path) -> str:
        if started is None or started.kind == "code" or started.program == "-":
            return self._program
        if started.kind == "module":
            return started.program
        return display_path(folder / started.program, Path(self._journal.plan.folder))


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
