"""Hand a program's gradients to the diagnosis when they are due, and put each fault into the report once."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from tapewright.analysis import Flow, flowchart
from tapewright.errors import UsageError
from tapewright.findings import Finding, Level, Location, NotChecked, Report, Site
from tapewright.findings.report import worst_of_each
from tapewright.graph import NotFinite
from tapewright.record import calls
from tapewright.record.events import GradientEvent, UpdateEvent
from tapewright.record.joining import Trips
from tapewright.record.positions import Stack
from tapewright.record.schedule import Schedule
from tapewright.record.values import Value
from tapewright.record.witnesses import View, Witness
from tapewright.rules.diagnosis import diagnose
from tapewright.rules.dialect import Dialect
from tapewright.source.limits import few_collections

_RECENT_CALLS = 8
_MAX_FLOWCHARTS = 24
_VIEWS_KEPT = 32


@dataclass
class _Held:
    """A call whose search waits for its update, which may show that other variables were meant."""

    call: GradientEvent
    vanishes: bool = False
    update: UpdateEvent | None = None
    also_trained: set[Value] = field(default_factory=set)
    step: int = 1


class Examiner:
    """Not thread-safe: the caller holds a lock. Calls are kept apart by thread, as their updates are."""

    def __init__(
        self,
        report: Report,
        trips: Trips,
        witnesses: list[Witness],
        silences: Callable[[Finding], bool],
        on_finding: Callable[[Finding], None],
        draws: bool,
    ) -> None:
        self.report, self._trips, self._schedule = report, trips, Schedule()
        self._silences, self._on_finding, self._draws = silences, on_finding, draws
        self._witnesses = witnesses
        self._views: dict[Stack, View] = {}
        """The last search of each call."""
        self._held: dict[int, list[_Held]] = {}
        self._searching: _Held | None = None
        self._not_finite: _Held | None = None
        """It waits until its step is over, when the weights show whether it did harm."""
        self._has_seen_harm = False
        """From then on, what is not finite follows from that."""
        self._local = threading.local()
        self._told: set[tuple[Location, Level]] = set()
        self._drawn: set[Stack] = set()
        self._verdicts: dict[Stack, Site] = {}
        self._run_from: dict[Stack, set[tuple[Stack, Dialect]]] = defaultdict(set)
        self.on_search: Callable[[Flow], None] = lambda _: None
        self.on_news: Callable[[], None] = lambda: None
        """Called whenever the report may have changed in more than its count."""

    @property
    def is_holding(self) -> bool:
        return any(self._held.values()) or self._not_finite is not None

    def gradient(self, call: GradientEvent) -> bool:
        """Returns whether the call will be searched, so that its norms are worth measuring."""
        if self._not_finite and self._not_finite.call.stack is call.stack:
            self._search_not_finite()
        same_step = self._end_earlier_steps(call) if self._held else []
        recent, schedule = self._recent(), self._schedule
        step, vanishes = schedule.count(call), schedule.has_vanished(call)
        is_first_harm = not (call.is_finite or self._not_finite or self._has_seen_harm)
        is_first_harm = is_first_harm and schedule.is_due((call.stack, "not finite", len(self._told)))
        due = any([schedule.is_call_due(call), schedule.has_gone_quiet(call), vanishes, is_first_harm])
        if due:
            partners = [other for other in recent if other.target is call.target]
            also_trained = {source.node for other in partners for source in other.sources}
            waiting = _Held(call, vanishes, also_trained=also_trained, step=step)
            call.searches_to_come += 1
            if is_first_harm:
                self._not_finite = waiting
            else:
                same_step.append(waiting)
        if same_step:
            self._held[threading.get_ident()] = same_step
        recent.append(call)
        if due:
            self.on_news()
        return due

    def _end_earlier_steps(self, call: GradientEvent) -> list[_Held]:
        """Search the calls that this thread holds, and return those that share a step with this one."""
        held = self._held.pop(threading.get_ident(), [])
        same_step = [earlier for earlier in held if _is_same_step(earlier.call, call)]
        self._search_all(earlier for earlier in held if earlier not in same_step)
        for earlier in same_step:
            if earlier.call.target is call.target:
                earlier.also_trained.update(source.node for source in call.sources)
        return same_step

    def update(self, update: UpdateEvent) -> None:
        recent = self._recent()
        if not self.is_holding and recent and calls.is_plain_update(update, recent[-1]):
            return
        call = calls.event_behind(update, list(recent))
        if call is None:
            return
        if self._not_finite and self._not_finite.call is call:
            self._not_finite.update = update
            return
        held = self._held.get(threading.get_ident(), [])
        waiting = next((entry for entry in held if entry.call is call), None)
        if waiting is None:
            in_order = [source.node for source in call.sources] == [v.node for v in update.variables]
            if not in_order and self._schedule.is_due((call.stack, update.stack)):
                self._search(_Held(call, update=update))
            return
        waiting.update = update
        # Another call on a shared tape may yet show that a term trains other variables.
        if not _shares_its_tape(call) or any(source.missing for source in call.sources):
            held.remove(waiting)
            self._search(waiting)

    def reconsider(self, stack: Stack) -> None:
        """A witness has news of the call that is made at this stack."""
        if view := self._views.get(stack):
            self._judge(view)

    def release(self) -> None:
        """Stop waiting for updates."""
        while self._held:
            self._search_all(self._held.pop(next(iter(self._held))))
        self._search_not_finite()

    def finish(self) -> None:
        if self._searching:  # a signal broke in
            self._search(self._searching)
        self.release()
        self._search_all(_Held(call, vanishes=True) for call in self._schedule.ended_on_zeros())
        self.report.sites = self.sites()

    def note_verdict(self, stack: Stack, site: Site) -> None:
        self._verdicts[stack] = worst_of_each([self._verdicts.get(stack, site), site])[0]

    def note_run(self, caller: Stack, event: GradientEvent) -> None:
        self._run_from[event.stack].add((caller, event.framework))

    def _recent(self) -> deque[GradientEvent]:
        if not hasattr(self._local, "calls"):
            self._local.calls = deque(maxlen=_RECENT_CALLS)
        recent: deque[GradientEvent] = self._local.calls
        return recent

    def _search_all(self, waiting: Iterable[_Held]) -> None:
        for held in waiting:
            self._search(held)

    def _search_not_finite(self) -> None:
        held, self._not_finite = self._not_finite, None
        if held and held.call.readings:
            spoils_weights = not held.call.readings.are_weights_finite()
            call = held.call
            self._search(held, NotFinite(spoils_weights, call.finite_at, call.is_partly_read, call.is_stuck))
            self._has_seen_harm = spoils_weights or any(
                f.symptom == "non-finite" for f in self.report.findings
            )

    def _search(self, held: _Held, not_finite: NotFinite | None = None) -> None:
        event, self._searching = held.call, held
        if event.zeroed and not held.vanishes:  # a dead ReLU on one batch cuts nothing
            event = replace(event, zeroed=set())
        with few_collections():
            view = calls.describe(event, self._trips, held.update, held.also_trained, vanishes=held.vanishes)
            assert view.call.observed
            view.call.observed.step, view.call.observed.not_finite = held.step, not_finite
            quiet = self._schedule.quiet_since(event)
            for source, asked in zip(view.call.sources, event.sources, strict=True):
                source.quiet_since = quiet.get(asked.node)
            self.on_search(self._judge(view))
        view.call.observed.not_finite = None  # its evidence goes with the readings
        self._views.pop(event.stack, None)
        self._views[event.stack] = view
        if len(self._views) > _VIEWS_KEPT:
            del self._views[next(iter(self._views))]
        self._searching = None
        held.call.searches_to_come = max(held.call.searches_to_come - 1, 0)
        if not held.call.searches_to_come:
            event.readings = held.call.readings = None

    def _judge(self, view: View) -> Flow:
        event, call = view.event, view.call
        call.facts = [fact for witness in self._witnesses for fact in witness.facts(view)]
        flow, faults, findings, site = diagnose(call, event.framework.phrases)
        self.note_verdict(event.stack, site)
        self.note_run(event.stack, event)
        is_news, charts = self.tell(findings), self.report.flowcharts
        if self._draws and (is_news or (event.stack not in self._drawn and len(charts) < _MAX_FLOWCHARTS)):
            self._drawn.add(event.stack)
            charts.append(flowchart.draw(flow, faults))
        self.on_news()
        return flow

    def tell(self, findings: list[Finding]) -> bool:
        """Put those into the report that are neither known nor silenced. Returns whether there were any."""
        is_news = False
        for finding in findings:
            if (finding.location, finding.level) not in self._told:
                self._told.add((finding.location, finding.level))
                if not self._is_silenced(finding):
                    self.report.add(finding)
                    self._on_finding(finding)
                    is_news = True
        return is_news

    def _is_silenced(self, finding: Finding) -> bool:
        """Wrong settings in a folder that is met only now must cost neither the finding nor the recording."""
        try:
            return self._silences(finding)
        except UsageError as error:
            unread = NotChecked(finding.location.path, f"its settings were not applied: {error}")
            if unread not in self.report.not_checked:
                self.report.not_checked.append(unread)
            return False

    def sites(self) -> list[Site]:
        """A `fit` shares the verdict of the gradients that it runs, even if an earlier one traced them."""
        sites = list(self._verdicts.values())
        for stack, site in self._verdicts.items():
            for caller, framework in self._run_from[stack]:
                for place in self._trips.syntax.frames(caller):
                    if place in framework.gradient_calls(place.document):
                        sites.append(replace(site, location=place.location))
        return worst_of_each(sites)


def _shares_its_tape(call: GradientEvent) -> bool:
    return bool(call.recording and call.recording.persistent) or len(call.target.tapes) > 1


def _is_same_step(earlier: GradientEvent, call: GradientEvent) -> bool:
    shared = call.recording is not None and call.recording.tape in earlier.target.tapes
    return shared and earlier.stack is not call.stack
