"""One trial, inside its own process: the script runs under the diagnosis, seeded and measured."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from tapewright.analysis import Flow
from tapewright.analysis.sources import flow_ends
from tapewright.findings import Finding, Location
from tapewright.fix.trials.limit import FirmLimit
from tapewright.fix.trials.outcome import Measure, Outcome
from tapewright.fix.trials.staging import Stage, seed_everything
from tapewright.frameworks import FRAMEWORKS
from tapewright.record import Session
from tapewright.rules import is_cut
from tapewright.settings.silencing import Silencer
from tapewright.source.places import Place

_STEPS_AFTER_A_CUT = 2  # the trial has failed; these are for the faults beside it


def measure(stage: Stage, answer: Callable[[Outcome], NoReturn]) -> NoReturn:
    def note(finding: Finding) -> None:
        # A warning that there are no sources is about the first step alone, and has no edit.
        if not is_cut(finding) or (finding.level == "warning" and finding.rule != "no-sources"):
            learning.append((finding, limit.steps_begun))
        elif finding.level == "error":
            cuts.append(finding)
            if len(cuts) == 1 and not session.was_stopped:
                session.listener.limit = FirmLimit(_STEPS_AFTER_A_CUT, leave)

    def examine(flow: Flow) -> None:
        live_targets.update(node.place for node in flow.roles.leaks(flow.live.keys() & flow.gets_gradient))
        idle_passes.append(
            bool(flow_ends(flow.call, [source for source in flow.call.sources if source.missing]))
        )

    def trained_with() -> str:
        """A script may import one framework for its data, and only then the one that it trains with."""
        first = stage.framework.modules[0]
        others = [each.modules[0] for each in FRAMEWORKS if each is not stage.framework]
        is_unheard = session.report.gradient_calls and not probe.measures()
        return next((name for name in others if is_unheard and name in sys.modules), first)

    def leave(failure: str | None = None) -> NoReturn:
        session.finish()
        main = getattr(sys.modules["__main__"], "__file__", None) or stage.request.script.path
        outcome = Outcome(
            framework=trained_with(),
            main=stage.shown(main),
            cuts=[_as_shown(finding, stage) for finding in cuts],
            learning=[_as_shown(finding, stage) for finding, _ in learning],
            found_after=[step for _, step in learning],
            steps=limit.steps_begun,
            measures=[Measure(*measured) for measured in probe.measures()],
            updates=probe.updates,
            live_targets=len(live_targets),
            has_idle_forward_pass=any(idle_passes),
            unseen=[skipped.reason for skipped in session.report.not_checked],
            failure=failure,
            was_stopped=session.was_stopped,
            diagnosis_failed=session.has_failed,
        )
        answer(outcome)

    probe, limit = stage.framework.tensors().probe(), FirmLimit(stage.request.script.max_steps, leave)
    cuts: list[Finding] = []
    learning: list[tuple[Finding, int]] = []
    live_targets: set[Place] = set()
    idle_passes: list[bool] = []
    session = Session(
        FRAMEWORKS,
        silences=Silencer().silences,
        on_finding=note,
        observer=probe,
        own_folders=stage.program.own_folders(),
    )
    seed_everything(stage.framework)
    with session:
        session.listener.limit, session.examiner.on_search = limit, examine
        stage.program.attach(session.dispatcher.syntax.documents, lambda: session.was_stopped)
        failure = stage.run(lambda: session.was_stopped)
    leave(failure)


def _as_shown(finding: Finding, stage: Stage) -> Finding:
    def shown(where: Location) -> Location:
        return replace(where, path=stage.shown(where.path))

    story = tuple(replace(step, location=shown(step.location)) for step in finding.related)
    return replace(finding, location=shown(finding.location), related=story)
