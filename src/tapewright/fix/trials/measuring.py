"""One trial, inside its own process: the script runs under the diagnosis, seeded and measured."""

from __future__ import annotations

import sys
from dataclasses import replace

from tapewright.capture import Session
from tapewright.capture.steps import StepLimit
from tapewright.findings import Finding, Location
from tapewright.findings.silencing import Silencer
from tapewright.fix.trials.outcome import Measure, Outcome
from tapewright.fix.trials.staging import Stage, seed_everything
from tapewright.flow.events import GradientCall
from tapewright.flow.targets import Targets, has_idle_forward_pass
from tapewright.flow.unfold import Unfolded
from tapewright.source.sites import Site

_STEPS_AFTER_A_FINDING = 2  # the trial has failed; these are for the faults beside it


def measure(stage: Stage) -> Outcome:
    from tapewright.capture.probe import Probe  # this imports TensorFlow

    def shorten(_: Finding) -> None:
        if len(session.report.findings) == 1 and not session.was_stopped:
            session.limit = StepLimit(_STEPS_AFTER_A_FINDING)

    def examine(call: GradientCall, graph: Unfolded) -> None:
        live_targets.update(Targets(call, graph).reached())
        idle_passes.append(has_idle_forward_pass(call))

    probe = Probe()
    live_targets: set[Site] = set()
    idle_passes: list[bool] = []
    session = Session(
        silences=Silencer().silences,
        on_finding=shorten,
        max_steps=stage.request.script.max_steps,
        observer=probe,
        own_folders=stage.program.own_folders(),
    )
    seed_everything()
    with session:
        session.diagnosis.on_search = examine
        failure = stage.run(lambda: session.was_stopped)
    return Outcome(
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
