"""One trial, inside its own process: the script runs under the diagnosis, seeded and measured."""

from __future__ import annotations

import sys
from dataclasses import replace

from tapewright.analysis import Flow
from tapewright.analysis.sources import flow_ends
from tapewright.findings import Finding, Location
from tapewright.fix.trials.outcome import Measure, Outcome
from tapewright.fix.trials.staging import Stage, seed_everything
from tapewright.frameworks import FRAMEWORKS, in_use
from tapewright.record import Session
from tapewright.record.steps import StepLimit
from tapewright.settings.silencing import Silencer
from tapewright.source.places import Place

_STEPS_AFTER_A_FINDING = 2  # the trial has failed; these are for the faults beside it


def measure(stage: Stage) -> Outcome:
    def shorten(_: Finding) -> None:
        if len(session.report.findings) == 1 and not session.was_stopped:
            session.listener.limit = StepLimit(_STEPS_AFTER_A_FINDING)

    def examine(flow: Flow) -> None:
        live_targets.update(node.place for node in flow.roles.leaks(flow.live.keys() & flow.gets_gradient))
        idle_passes.append(
            bool(flow_ends(flow.call, [source for source in flow.call.sources if source.missing]))
        )

    probe = in_use().tensors().probe()
    live_targets: set[Place] = set()
    idle_passes: list[bool] = []
    session = Session(
        FRAMEWORKS,
        silences=Silencer().silences,
        on_finding=shorten,
        max_steps=stage.request.script.max_steps,
        observer=probe,
        own_folders=stage.program.own_folders(),
    )
    seed_everything()
    with session:
        session.examiner.on_search = examine
        stage.program.attach(session.dispatcher.syntax.documents, lambda: session.was_stopped)
        failure = stage.run(lambda: session.was_stopped)
    return Outcome(
        framework=in_use().modules[0],
        main=stage.shown(getattr(sys.modules["__main__"], "__file__", None) or stage.request.script.path),
        findings=[_as_shown(finding, stage) for finding in session.report.findings],
        measures=[Measure(*measured) for measured in probe.measures()],
        updates=probe.updates,
        live_targets=len(live_targets),
        has_idle_forward_pass=any(idle_passes),
        unseen=[skipped.reason for skipped in session.report.not_checked],
        failure=failure,
        was_stopped=session.was_stopped,
        diagnosis_failed=session.has_failed,
    )


def _as_shown(finding: Finding, stage: Stage) -> Finding:
    def shown(where: Location) -> Location:
        return replace(where, path=stage.shown(where.path))

    story = tuple(replace(step, location=shown(step.location)) for step in finding.related)
    return replace(finding, location=shown(finding.location), related=story)
