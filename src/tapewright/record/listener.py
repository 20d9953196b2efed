"""What one session does with the gradients that it hears of."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field

from tapewright.findings import NotChecked, Report
from tapewright.record.events import GradientEvent, UpdateEvent
from tapewright.record.examiner import Examiner
from tapewright.record.positions import Stack
from tapewright.record.shares import Collector
from tapewright.record.steps import Observer, StepLimit
from tapewright.record.values import Body

RUNS_EXAMINED = 4


@dataclass(eq=False)
class Listener:
    report: Report
    examiner: Examiner
    limit: StepLimit | None
    observer: Observer | None
    diagnoses: bool
    probes_thread: int | None
    collector: Collector | None = None
    """Where the session measures what trains what."""
    _runs: weakref.WeakKeyDictionary[Body, int] = field(default_factory=weakref.WeakKeyDictionary)

    def note_unchecked(self, item: NotChecked) -> None:
        if item not in self.report.not_checked:
            self.report.not_checked.append(item)

    def gradient(self, event: GradientEvent) -> bool:
        self.count(1)
        return self.examiner.gradient(event)

    def ran(self, body: Body, caller: Stack, *, is_look: bool) -> bool:
        """A graph does the same on every run, so only the first few and the replayed are examined.

        Returns whether further runs can go unrecorded.
        """
        runs = self._runs[body] = self._runs.get(body, 0) + 1
        for event in body.events:
            if isinstance(event, GradientEvent):
                self.count(1)
                self.examiner.note_run(caller, event)
        if is_look or runs <= RUNS_EXAMINED:
            self.examine(body)
        return runs > RUNS_EXAMINED and self.limit is None

    def examine(self, body: Body) -> None:
        for event in body.events:
            if isinstance(event, GradientEvent):
                self.examiner.gradient(event)
            elif isinstance(event, UpdateEvent):
                self.examiner.update(event)

    def count(self, calls: int) -> None:
        self.report.gradient_calls = (self.report.gradient_calls or 0) + calls
